"""Random text is never an image, so most generated requests get a real one and reach the engine."""

import schemathesis
from PIL import Image

from pointwright.images import to_data_url, to_png

IMAGE = to_data_url(to_png(Image.new("RGB", (40, 30), "teal")))


def with_images(value):
    if isinstance(value, list):
        return [with_images(item) for item in value]
    if isinstance(value, dict):
        real = {key: IMAGE for key in ("image", "url") if isinstance(value.get(key), str) and len(value[key]) % 4 != 3}
        return {key: with_images(item) for key, item in value.items()} | real
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    case.body = with_images(case.body)
    if isinstance(case.body, dict) and "messages" in case.body:
        case.body.setdefault("max_tokens", 2)  # A random model never ends a reply.
