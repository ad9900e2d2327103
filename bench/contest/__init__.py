"""The side-by-side benchmark behind `bench/compare`."""
