import gc
import weakref
from contextlib import suppress

import meetmix_assets.llm.models  # noqa: F401  Nothing is collected before a model can have been loaded.
from meetmix_assets.engine.releasing_memory import releasing_memory


class Model:
    def __init__(self):
        self.cycle = self


def test_a_steps_model_is_freed_when_it_ends():
    with releasing_memory():
        model = weakref.ref(Model())
    assert (model(), gc.get_freeze_count()) == (None, 0)


def test_a_failed_steps_model_is_freed_before_the_next_step():
    models = []

    def failing_step():
        model = Model()
        models.append(weakref.ref(model))
        raise RuntimeError

    with suppress(RuntimeError), releasing_memory():
        failing_step()
    with releasing_memory():
        assert models[0]() is None
