from parsers.events import Arguments, CallFailed, CallStart
from parsers.formats import FORMATS, HERMES
from parsers.reader import Reader
from parsers.shapes import ANY_OBJECT
from parsers.thinking import NO_THINKING, TurnStart

EVERY_FORMAT = {format.names[0]: format for format in FORMATS.values()}
F_AND_G = {"f": ANY_OBJECT, "g": ANY_OBJECT}


def usual_start(format):
    return TurnStart(format.thinking or NO_THINKING)


def read(output, size=None, *, cut=False, format=HERMES, offered=F_AND_G, start=None, **options):
    reader = Reader(format, offered, start or usual_start(format), **options)
    size = size or len(output) or 1
    pieces = [output[at : at + size] for at in range(0, len(output), size)]
    return [event for piece in pieces for event in reader.feed(piece)] + reader.end(cut=cut)


def failures(events):
    return [event.kind for event in events if isinstance(event, CallFailed)]


def streamed_arguments(events):
    streamed = []
    for event in events:
        if isinstance(event, CallStart):
            streamed.append("")
        elif isinstance(event, Arguments):
            streamed[-1] += event.text
    return streamed


def is_ambiguous(events):
    return any(isinstance(event, CallFailed) and event.is_ambiguous for event in events)
