"""GDD with a Laplace mask in place of the Gaussian one: it peaks more sharply, and has heavier tails."""

from absa_ray.plugin import GDD, GDDParts


def laplace_mask(distance, sigma, interval):
    """distance: [aspects, words], 0 inside the aspect. sigma: [aspects, 1], the learnt width."""
    return (-distance * interval / sigma).exp() / (2 * sigma)


class Laplace(GDD):
    parts = GDDParts(mask=laplace_mask)
