"""Carrying out an order in this process, whether it builds a partition or only rehearses it."""

from meetmix_assets.engine.building import Order, build, one_model_at_a_time
from meetmix_assets.engine.forecast.rehearsal.trials import run_trial
from meetmix_assets.engine.plan import Planner


def carry_out(order: Order) -> None:
    """The caller must already hold the GPU or CPU lock."""
    if order.rehearsal:
        run_trial(Planner(order.workspace, "ask").job(order.partition), order.rehearsal)
    else:
        build(order)


def carry_out_here(order: Order) -> None:
    with one_model_at_a_time(order):
        carry_out(order)
