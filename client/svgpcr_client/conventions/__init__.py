"""What the client and the Girder plugin must agree on, as rules over Girder's plain records.

The plugin ships this very package, through a link. So it imports only the standard library, and
runs on Python 3.10.
"""
