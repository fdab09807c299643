"""`python -m absa_ray.ablate` is `absa-ray ablate`."""

from absa_ray.cli.app import main

if __name__ == "__main__":
    main("ablate")
