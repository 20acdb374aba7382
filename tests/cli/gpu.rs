//! `--device gpu`

#[path = "../../snnx-gpu/tests/adapter/mod.rs"]
mod adapter;

use crate::experiments::shipped;
use crate::interruptions::{LONG, interrupt};
use crate::reference::{cases, gradient_error, loss_error};
use crate::sandbox::{Sandbox, distance, finish};

const GPU: &str = "--device=gpu";

#[test]
fn the_reference_cases_agree_with_the_cpu_grid() {
    let Some(_gpu) = adapter::open() else { return };
    let (sandbox, mut identical) = (Sandbox::new(), 0);
    for (file, answer) in cases() {
        for dt in ["simulation.dt=0.1", "simulation.dt=0.005"] {
            let (found, expected) = (sandbox.trace(&file, &[dt, GPU]), sandbox.trace(&file, &[dt]));
            if found["spikes"] == expected["spikes"] {
                identical += 1;
                assert!(
                    gradient_error(&found, &expected) < 1e-3 && loss_error(&found, &expected) < 1e-3,
                    "{file} {dt}"
                );
            }
            assert!(dt.ends_with("0.1") || gradient_error(&found, &answer) < 0.08, "{file}");
        }
    }
    assert!(identical >= 17, "{identical} of 20");
}

#[test]
fn a_short_run_learns_alike_and_records_its_adapter() {
    let Some(gpu) = adapter::open() else { return };
    let (sandbox, settings) = (Sandbox::new(), ["simulation={dt=0.1,duration=40}", "train.epochs=6"]);
    let [on_gpu, on_cpu] = [GPU, "--device=cpu"]
        .map(|device| sandbox.run(&shipped("yin-yang.toml"), &[&settings[..], &[device]].concat()));
    assert!(on_gpu.summary("test_accuracy") > 0.88);
    assert!(distance(&on_gpu.metric("train", "accuracy"), &on_cpu.metric("train", "accuracy")) < 0.02);
    assert!(String::from_utf8(on_gpu.bytes("run.json")).unwrap().contains(&gpu.describe()));
    assert_eq!(sandbox.succeed(&["trace", "x.toml", GPU]).stderr.contains("software"), gpu.is_software());
}

#[test]
fn other_linear_models_shared_delays_and_masks_train_as_on_the_cpu() {
    let Some(_gpu) = adapter::open() else { return };
    let settings = [
        "population.hidden={neuron={model='adlif',tau_mem=8,bias=0.1,reset=-0.2},synapse.model='alpha',revive={step=0.1,silent=0}}",
        "projection={feed.delay_kind='axonal',loop={delay_kind='dendritic',probability=0.5}}",
        "train.epochs=1",
    ];
    let [found, expected] = [GPU, "--device=cpu"]
        .map(|device| Sandbox::new().run("x.toml", &[&settings[..], &[device]].concat()).tensors("last"));
    for (name, values) in &expected {
        assert!(distance(&found[name], values) < 1e-3, "{name}");
    }
}

#[test]
fn a_killed_run_goes_on_with_the_same_bits_or_on_the_other_device() {
    let Some(_gpu) = adapter::open() else { return };
    for (first, second) in [(GPU, GPU), (GPU, "--device=cpu"), ("--device=cpu", GPU)] {
        let sandbox = Sandbox::new();
        let broken = interrupt(&sandbox, &[first]);
        assert!(
            sandbox
                .succeed(&[&["run", "x.toml", "--out", "out", second], &LONG[..]].concat())
                .stderr
                .contains("goes on after")
        );
        let unbroken = sandbox.run("x.toml", &[&LONG[..], &[first]].concat());
        assert_eq!(broken.bytes("last.safetensors") == unbroken.bytes("last.safetensors"), first == second);
        assert!(distance(&broken.metric("train", "loss"), &unbroken.metric("train", "loss")) < 0.1);
    }
}

#[test]
fn what_the_gpu_cannot_do_is_refused_and_nothing_falls_back() {
    let sandbox = Sandbox::new();
    sandbox.fail(&["run", "x.toml", GPU, "simulation.dt=false"], 2, &["exact clock", "simulation.dt"]);
    // No back end of this name is built in.
    let finished = finish(sandbox.command(&["run", "x.toml", GPU]).env("WGPU_BACKEND", "noop"));
    assert!(finished.status == 1 && finished.stderr.contains("no GPU adapter"), "{}", finished.stderr);
    assert!(!sandbox.path("results/x/summary.parquet").exists());
}
