# A local Digital Slide Archive. Its programs are installed once, in ~/.cache/svgpcr-stack.

.PHONY: dsa dsa-stop dsa-install test-girder5 test-dsa

dsa: install
	$(PYTHON) -m stack start

dsa-stop:
	$(PYTHON) -m stack stop

dsa-install: install
	$(PYTHON) -m stack install

test-girder5: install
	SVGPCR_TEST_GIRDER=5 $(PYTHON) -m pytest -m "girder and not dsa"

test-dsa: install
	$(PYTHON) -m pytest -m dsa tests/dsa
