"""With trainer_count > 1, the second train or infer hangs, because finish() stopped the workers."""

from harness import Outcome, no_leaks, scenario


def doubling_task(engine, trainer_count):
    """Return a trainer and samples of y = 2x, scaled so that one step finds the weight exactly."""
    weight = engine.tensor(0.0, requires_grad=True)
    trainer = engine.trainer(lambda x: weight * x, [weight], trainer_count=trainer_count, learning_rate=0.5)
    return trainer, [(engine.tensor(x), 2 * x) for x in (1.0, -1.0, 1.0, -1.0)]


def predict(engine, trainer, *inputs):
    return [y.item() for y in trainer.infer([engine.tensor(x) for x in inputs])]


@scenario(catches="finish_stops_workers", symptom=Outcome.HUNG, upstream="PaddlePaddle/Paddle#2595")
def a_trainer_can_train_twice(engine):
    trainer, samples = doubling_task(engine, trainer_count=4)
    assert trainer.train(samples) == [4.0]
    assert trainer.train(samples) == [0.0]


@scenario(catches="finish_stops_workers", symptom=Outcome.HUNG, upstream="PaddlePaddle/Paddle#2595")
def a_trainer_can_infer_twice(engine):
    trainer, samples = doubling_task(engine, trainer_count=4)
    trainer.step(samples)
    assert predict(engine, trainer, 1.0, 2.0) == [2.0, 4.0]
    assert predict(engine, trainer, 3.0, 4.0) == [6.0, 8.0]


@scenario(passes_on="reference+finish_stops_workers", upstream="PaddlePaddle/Paddle#2595")
def a_single_trainer_can_train_and_infer_repeatedly(engine):
    trainer, samples = doubling_task(engine, trainer_count=1)
    for loss in (4.0, 0.0):
        assert trainer.train(samples) == [loss]
        assert predict(engine, trainer, 3.0) == [6.0]


@scenario(catches="workers_outlive_trainer", symptom=Outcome.LEAKED, upstream="PaddlePaddle/Paddle#2595")
def dropping_a_trainer_stops_its_workers_finished_or_not(engine):
    with no_leaks():
        finished, samples = doubling_task(engine, trainer_count=2)
        finished.train(samples)
        unfinished, samples = doubling_task(engine, trainer_count=2)
        unfinished.step(samples)
        del finished, unfinished
