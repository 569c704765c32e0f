"""One exception tree. A message is one line: what happened, to which file, and what to do."""


class SvgpcrError(Exception):
    """Something that the user can put right."""


class OptionError(SvgpcrError, ValueError):
    """An option or argument has a value that cannot be used."""


class AnnotationError(SvgpcrError):
    """An annotation file or document cannot be read."""


class StudyError(SvgpcrError, ValueError):
    """A study, its configuration or its votes cannot be learnt from."""


class SlideError(SvgpcrError):
    """A slide cannot be read, or not at the scale or the place that was asked for."""


class WeightsError(SvgpcrError):
    """A backbone's pretrained weights are missing, or are not the ones that a model needs."""


class ModelFileError(SvgpcrError):
    """A model file is damaged, too new, or lacks what was asked of it."""


class OutputError(SvgpcrError):
    """A result cannot be written."""


class ServerError(SvgpcrError):
    """A Digital Slide Archive refused a request, failed or could not be reached."""
