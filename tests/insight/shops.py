"""A table with a known formula, and with names that are hard to show."""

import numpy as np
import polars as pl

SCRIPT = '<script>document.title="hacked"</script>'
CITY, MONEY = "城市", "$cost$ & {{ 7 * 7 }}"


def shops(rows, seed):
    """`sales` is 3 × size − 0.02 × the money column, and 10 more in Beijing. `noise` and `id` do nothing."""
    rng = np.random.default_rng(seed)
    size, cost = rng.uniform(0, 10, rows), rng.uniform(0, 500, rows)
    city = rng.choice(["北京", "Rome", SCRIPT], rows)
    columns = {"id": range(rows), "size": size, CITY: city, MONEY: cost, "noise": rng.normal(size=rows)}
    return pl.DataFrame(columns), 3 * size - 0.02 * cost + 10 * (city == "北京") + rng.normal(
        0, 0.5, rows
    ) + 20


def grades(sales):
    return np.array(["低", SCRIPT, "high"])[np.digitize(sales, [28, 38])]
