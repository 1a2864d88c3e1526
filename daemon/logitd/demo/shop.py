"""A made-up shop, whose visitors buy or do not."""

import math
import random
from typing import Any

PRODUCTS = [f"product-{number}" for number in range(300)]
DEVICES = {"phone": -0.8, "tablet": 0.0, "laptop": 0.8}


class Shop:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self.change_tastes()

    def change_tastes(self) -> None:
        """From now on other products appeal, and all that was learned about them is wrong."""
        self._appeal = {product: self._random.gauss(0, 5) for product in PRODUCTS}

    def visit(self) -> tuple[dict[str, Any], int]:
        """A visit's features, and whether it ended in a sale."""
        draw = self._random
        product, device = draw.choice(PRODUCTS), draw.choice(list(DEVICES))
        discount, member = draw.randrange(0, 50, 5) / 100, draw.random() < 0.3
        score = self._appeal[product] + DEVICES[device] + 5 * discount + member - 1.4
        features = {"product": product, "device": device, "discount": discount, "member": member}
        return features, int(draw.random() < 1 / (1 + math.exp(-score)))
