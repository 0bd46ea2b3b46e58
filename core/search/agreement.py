import numpy as np

from replik.core.search.registration import band, local_mean


def judge(stage, homography, overlap, inliers):
    a = band(stage.draw_query(stage.query.grey, homography).astype(np.float32), 0.9, 3)
    b = band(stage.draw_match(stage.match.grey).astype(np.float32), 0.9, 3)
    m = stage.inside(overlap)
    aa, bb, ab = (local_mean(x, 11) for x in (a * a, b * b, a * b))
    ta, tb = aa / (aa + 3), bb / (bb + 3)
    agree = np.clip((ab / np.sqrt((aa + 0.2) * (bb + 0.2)) - 0.3) / 0.4, 0, 1)
    return float((m * ta * tb * agree).sum() / ((m * ta * tb).sum() + 100)), None
