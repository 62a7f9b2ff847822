sources += files('captures.c', 'destination.c', 'flight.c', 'keyframe.c', 'recorder.c', 'ring.c')
