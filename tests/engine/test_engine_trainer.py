"""Training fits a regression, whatever the number of workers."""

import random

import pytest

import reference_engine

engine = reference_engine.create()


def regression(trainer_count, sample_count=10):
    rng = random.Random(0)
    points = [(rng.uniform(-1, 1), rng.uniform(-1, 1)) for _ in range(sample_count)]
    samples = [(engine.tensor([a, b]), 2 * a - 3 * b + 0.5) for a, b in points]
    weights, bias = engine.tensor([0, 0], requires_grad=True), engine.tensor(0, requires_grad=True)
    trainer = engine.trainer(
        lambda x: (weights * x).sum() + bias, [weights, bias], trainer_count=trainer_count, learning_rate=0.5
    )
    return trainer, samples, lambda: weights.tolist() + bias.tolist()


def test_the_fit_is_right_and_identical_for_one_and_four_trainers():
    fits = []
    for trainer_count in (1, 4):
        trainer, samples, parameters = regression(trainer_count)
        losses = trainer.train(samples, passes=80)
        fits.append((losses, parameters(), [y.item() for y in trainer.infer(x for x, _ in samples)]))
    assert fits[0] == fits[1]
    assert fits[0][1] == pytest.approx([2, -3, 0.5], abs=1e-3)
    assert fits[0][2] == pytest.approx([y for _, y in samples], abs=1e-3)


def test_fewer_samples_than_trainers():
    (one, samples, _), (four, _, _) = regression(1, sample_count=2), regression(4)
    assert four.train(samples, passes=3) == one.train(samples, passes=3)
    assert four.infer([]) == []


def test_finish_returns_the_losses_of_the_open_run():
    trainer, samples, _ = regression(2)
    losses = [trainer.step(samples), trainer.step(samples)]
    assert (trainer.finish(), trainer.finish()) == (losses, [])


def test_a_models_error_reaches_the_caller_and_the_trainer_goes_on():
    trainer, samples, parameters = regression(4)
    with pytest.raises(ValueError):
        trainer.train([*samples, (engine.tensor([1, 2, 3]), 0.0)])
    assert parameters() == [0, 0, 0]
    assert len(trainer.train(samples)) == 1


def test_an_unused_parameter_stays_as_it_is():
    used, unused = engine.tensor(0, requires_grad=True), engine.tensor(7, requires_grad=True)
    engine.trainer(lambda x: used * x, [used, unused], learning_rate=0.5).train([(engine.tensor(1), 2)])
    assert (used.item(), unused.item()) == (2, 7)


@pytest.mark.parametrize(
    "mistake",
    [lambda: regression(0), lambda: regression(2)[0].train([]), lambda: engine.trainer(abs, [engine.tensor(1)])],
)
def test_mistakes(mistake):
    with pytest.raises(ValueError):
        mistake()
