import mlflow

from er.learning.build import SIZES, fit_and_log, plan
from er.learning.corpus import read_months
from er.learning.examples import corpus_example, synthetic_example
from er.learning.fitting import PARAMETERS
from er.matching import shipped_model
from er.matching.classifier import load_model


def test_the_plan_is_seeded_and_spans_all_sizes():
    draws = plan(SIZES, held_out=False)
    assert draws == plan(SIZES, held_out=False)
    assert (min(draw.rows for draw in draws), max(draw.rows for draw in draws)) == (2, 100_000)


def test_a_small_build_saves_a_working_model_and_logs_the_run(tmp_path, monkeypatch):
    for parameters in PARAMETERS.values():
        monkeypatch.setitem(parameters, "max_iter", 48)
        monkeypatch.setitem(parameters, "max_bins", 32)  # with weights, binning takes far longer than boosting
    examples = [synthetic_example(seed, 500, "invoices" if seed % 2 else "notes") for seed in range(15)]
    examples += [synthetic_example(seed, 100, "organisations") for seed in (1, 2, 4, 5, 7, 8)]
    examples += [corpus_example(month, fold, as_written=True) for fold, month in enumerate(read_months()[:5])]
    unseen = [synthetic_example(0, 300, "notes", held_out=True)]
    measured = fit_and_log(examples, unseen, tmp_path / "model", tmp_path / "workspace")
    assert measured.filter(family="notes")["best_f1"].item() > 0.9

    model = load_model(tmp_path / "model")
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/workspace/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("er-shipped-model").experiment_id])
    assert run.data.metrics["threshold_at_0.998"] == model.threshold_for(0.998)
    assert run.data.params["scenarios"] == "26"
    # A feature that the shipped model does not know means that it must be rebuilt.
    assert set(model.events.alone.features) <= set(shipped_model().events.alone.features)
