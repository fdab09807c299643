"""`python -m absa_ray` is `absa-ray`."""

from absa_ray.cli.app import main

if __name__ == "__main__":
    main()
