"""`python -m absa_ray.train` is `absa-ray train`."""

from absa_ray.cli.app import main

if __name__ == "__main__":
    main("train")
