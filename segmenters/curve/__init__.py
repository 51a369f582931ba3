"""Systems made of a cohesion curve and a selector of its minima."""
