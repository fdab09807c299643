"""`python -m absa_ray.tune` is `absa-ray tune`."""

from absa_ray.cli.app import main

if __name__ == "__main__":
    main("tune")
