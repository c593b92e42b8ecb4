"""Compressed files, as FFmpeg writes them."""

import av
import numpy as np


def encode(path, tracks, rate, codec, container, **options):
    """`tracks` are (samples, 1 or 2) each. `options` are the container's."""
    with av.open(str(path), "w", container, options) as file:
        layouts = ["mono" if track.shape[1] == 1 else "stereo" for track in tracks]
        streams = [file.add_stream(codec, rate, layout=layout) for layout in layouts]
        for track, layout, stream in zip(tracks, layouts, streams, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track.T, np.float32), "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
