//! The cases in `reference/`.

use serde_json::Value;

use crate::sandbox::{Sandbox, distance, numbers, repository};

/// Each case's file and its answer.
pub fn cases() -> Vec<(String, Value)> {
    let paths = std::fs::read_dir(repository().join("tests/reference")).unwrap().map(|entry| entry.unwrap().path());
    let case = |path: std::path::PathBuf| {
        let answer = serde_json::from_slice(&std::fs::read(path.with_extension("json")).unwrap()).unwrap();
        (path.to_str().unwrap().to_owned(), answer)
    };
    let cases: Vec<_> = paths.filter(|path| path.extension().is_some_and(|end| end == "toml")).map(case).collect();
    assert_eq!(cases.len(), 10);
    cases
}

/// The larger of the errors over all weights and over all delays.
pub fn gradient_error(found: &Value, expected: &Value) -> f64 {
    let error = |kind: &str| {
        let projections = expected["gradients"].as_object().unwrap().keys();
        let all = |trace: &Value| {
            projections.clone().flat_map(|name| numbers(&trace["gradients"][name][kind])).collect::<Vec<_>>()
        };
        distance(&all(found), &all(expected))
    };
    error("weight").max(error("delay"))
}

pub fn loss_error(found: &Value, expected: &Value) -> f64 {
    (found["loss"].as_f64().unwrap() - expected["loss"].as_f64().unwrap()).abs()
}

/// Whether two values have one structure, and numbers within `tolerance`.
fn alike(found: &Value, expected: &Value, tolerance: f64) -> bool {
    match (found, expected) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b, tolerance))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && b.iter().all(|(key, b)| alike(&found[key], b, tolerance))
        }
        _ => found.as_f64().zip(expected.as_f64()).is_some_and(|(a, b)| (a - b).abs() < tolerance),
    }
}

#[test]
fn the_exact_clock_matches_to_1e_8() {
    for (file, expected) in cases() {
        let found = Sandbox::new().trace(&file, &[]);
        assert!(alike(&found, &expected, 1e-8) && gradient_error(&found, &expected) < 1e-8, "{file}");
    }
}

#[test]
fn a_fine_grid_comes_within_8_percent() {
    for (file, expected) in cases() {
        let found = Sandbox::new().trace(&file, &["simulation.dt=0.005"]);
        assert!(gradient_error(&found, &expected) < 0.08 && loss_error(&found, &expected) < 0.02, "{file}");
    }
}

#[test]
fn a_trace_leaves_out_augmentation_and_the_aids() {
    let sandbox = Sandbox::new();
    let aids =
        ["population.hidden.activity.strength=10", "train.slope_floor=5", "augmentation={shift={channels=2},blend={}}"];
    assert_eq!(sandbox.trace("x.toml", &aids), sandbox.trace("x.toml", &["population.hidden.activity=false"]));
}
