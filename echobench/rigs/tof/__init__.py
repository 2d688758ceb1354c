"""A time-of-flight camera, which tells materials apart."""
