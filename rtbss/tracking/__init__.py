"""Who is where: onsets, TDOA detections, and the tracker that turns them into people."""
