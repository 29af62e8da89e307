from dataclasses import replace

import numpy as np
import pytest

from satpose_ros import Estimate, Estimator, SatposeError
from satpose_ros.estimation.confidence_model import ConfidenceModels
from satpose_ros.estimation.config import Settings
from satpose_ros.estimation.evidence import Alternative, Evidence

CLEAR = Evidence(
    size_px=300,
    size_rad=0.1,
    in_view=1,
    correspondence_score=0.95,
    shape_score=0.96,
    mask_coverage=0.99,
    likelihood=2.7,
    edge_support=0.7,
    edge_log_odds=50,
    edge_quality=0.35,
    correction_rad=0.02,
    prior_cost=1,
    prior_share=0.1,
    rough_attitude_sigma=0.04,
    mesh_error=0.6,
    attitude_sigma=0.008,
    position_sigma=0.004,
    flip=Alternative(),
    tilt=Alternative(),
)
MODEL, LEAST = ConfidenceModels.shipped().dense, Settings().min_confidence
TORN = replace(CLEAR, correspondence_score=0.48, likelihood=2.0, flip=Alternative(0.48, likelihood=2.0))


def test_clear_evidence_is_all_but_certain():
    assert MODEL.assess(CLEAR).confidence > 0.99


@pytest.mark.parametrize(
    ("evidence", "weakest"),
    [
        (TORN, "flip"),
        (replace(CLEAR, attitude_sigma=0.3, position_sigma=0.15), "precision"),
        (
            replace(
                CLEAR,
                in_view=0.3,
                mask_coverage=0.4,
                correspondence_score=0.4,
                edge_log_odds=0,
                edge_quality=0,
            ),
            None,
        ),
        (
            replace(
                CLEAR,
                correspondence_score=0.03,
                shape_score=0.03,
                edge_support=0.1,
                edge_log_odds=-5,
                edge_quality=0,
            ),
            None,
        ),
        (replace(CLEAR, attitude_sigma=np.nan), None),
    ],
)
def test_each_kind_of_doubt_is_refused_under_its_own_name(evidence, weakest):
    assessment = MODEL.assess(evidence)
    assert assessment.confidence < LEAST
    assert weakest in (None, assessment.weakest)


def test_a_sure_networks_likelihood_tells_the_two_tilts_of_a_flat_face_apart():
    face_on = replace(CLEAR, edge_log_odds=5, edge_quality=0.04)
    tied, led = (
        MODEL.assess(replace(face_on, tilt=Alternative(0.94, likelihood=one))).confidence
        for one in (2.7, 2.4)
    )
    assert tied < 0.6 < LEAST < led


def test_a_prior_settles_a_tie_either_way():
    favoured, opposed = (
        MODEL.assess(replace(TORN, flip=Alternative(0.48, 0, lead, 2.0))).confidence for lead in (5, -5)
    )
    assert opposed < 0.1 < LEAST < favoured


def test_a_bundles_offset_moves_the_log_odds_by_as_much():
    vague = replace(CLEAR, attitude_sigma=0.15)
    plain, offset = (MODEL.assess(vague, offset).confidence for offset in (0, 1.5))
    assert np.log(offset / (1 - offset)) - np.log(plain / (1 - plain)) == pytest.approx(1.5)


def test_an_offset_adds_to_the_doubt_about_a_flip_but_never_lifts_it():
    lowered, plain, raised = (MODEL.assess(TORN, offset).confidence for offset in (-1.5, 0, 3))
    assert lowered < plain - 0.1
    assert raised == pytest.approx(plain, abs=0.01)


def test_weak_edges_widen_the_covariance():
    assert (
        MODEL.assess(replace(CLEAR, edge_log_odds=0, edge_quality=0)).trust < 0.8 * MODEL.assess(CLEAR).trust
    )


def test_min_confidence_is_the_one_threshold(bundle, estimator, frames, camera):
    confidence = estimator.estimate(image := frames[0][0], camera).confidence
    assert isinstance(Estimator(bundle, "cpu", min_confidence=confidence).estimate(image, camera), Estimate)
    refused = Estimator(bundle, "cpu", min_confidence=1).estimate(image, camera)
    assert refused.best_guess.confidence == pytest.approx(confidence, abs=0.01)
    assert refused.bearing == pytest.approx(refused.best_guess.bearing)


@pytest.mark.parametrize(
    "settings", [{"min_confidence": 1.5}, {"focal_sigma": np.nan}, {"min_confidense": 0.5}]
)
def test_a_bad_setting_is_named(bundle, settings):
    with pytest.raises(SatposeError, match=next(iter(settings))):
        Estimator(bundle, "cpu", **settings)
