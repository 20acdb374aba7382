//! Checks and times the GPU against the CPU on generated speech-like data, at batch 256.
//!
//! `cargo run --release -p snnx-gpu --example compare [SHAPE...]`, where a shape is like `ff512x2` or `rec512`.

mod agreement;
mod speech;

use std::error::Error;

use snnx_core::data::{Augmentation, Dataset};
use snnx_core::train::{
    HostLearner, Learner, Method, Monitor, Optimizer, Pass, Progress, Schedule, Settings, State, TensorSpec, Trainer,
};
use snnx_gpu::{Gpu, GpuLearner};

const BATCH: usize = 256;
const CHECKED_SAMPLES: usize = 64;
const TOLERANCE: f64 = 1e-3;

fn main() -> Result<(), Box<dyn Error>> {
    let mut shapes: Vec<String> = std::env::args().skip(1).collect();
    if shapes.is_empty() {
        shapes = ["ff256x2", "ff512x2", "ff1024x2", "rec512"].map(String::from).into();
    }
    let adapter = Gpu::open()?;
    println!("{} against {} CPU threads", adapter.describe(), rayon::current_num_threads());
    let datasets = [if adapter.is_software() { 1 } else { 16 }, 1].map(|batches| speech::dataset(batches * BATCH));
    drop(adapter);
    println!("shape      GPU samples/s  CPU samples/s   ratio  GPU MiB  spikes  identical  loss error  gradient error");
    let mut agreed = true;
    for shape in &shapes {
        agreed &= race(shape, &datasets)?;
    }
    if agreed { Ok(()) } else { Err("the GPU and the CPU disagree".into()) }
}

/// Prints a row, and returns whether the two agree. The CPU is timed on the `short` set.
fn race(shape: &str, [dataset, short]: &[Dataset; 2]) -> Result<bool, Box<dyn Error>> {
    let size = shape.strip_prefix("rec").or(shape.strip_prefix("ff")).ok_or("a shape is like ff512x2 or rec512")?;
    let (width, depth) = size.split_once('x').unwrap_or((size, "1"));
    let (problem, parameters) = speech::network(width.parse()?, depth.parse()?, shape.starts_with("rec"), BATCH);
    let settings = settings(parameters.len());
    let state = State::new(parameters, &settings.tensors);

    let gpu = Gpu::open()?;
    let mut on_gpu = GpuLearner::new(gpu.clone(), problem.clone(), 1.0, state.clone())?;
    let mut on_cpu = HostLearner::new(snnx_core::spiking::rule(problem, Some(1.0)), state);
    let found = agreement::compare(&mut on_gpu, &mut on_cpu, &dataset.train[..CHECKED_SAMPLES])?;
    let (gpu_pass, mebibytes) = time(Box::new(on_gpu), &settings, dataset, &gpu)?;
    let (cpu_pass, _) = time(Box::new(on_cpu), &settings, short, &gpu)?;
    let [gpu_speed, cpu_speed] = [&gpu_pass, &cpu_pass].map(|pass| pass.samples as f64 / pass.seconds);
    println!(
        "{shape:10} {gpu_speed:13.0} {cpu_speed:14.0} {:7.2} {mebibytes:>8} {:7.1} {:>7}/{CHECKED_SAMPLES} {:11.1e} {:15.1e}",
        gpu_speed / cpu_speed,
        gpu_pass.spikes[0],
        found.identical,
        found.loss,
        found.gradient,
    );
    Ok(found.identical > 0 && found.loss < TOLERANCE && found.gradient < TOLERANCE)
}

/// Adam on every tensor, at a rate so small that the firing stays as it is.
fn settings(tensors: usize) -> Settings {
    let method = Method::Adam { betas: [0.9, 0.999], epsilon: 1e-8 };
    let optimizer =
        Some(Optimizer { method, rate: 1e-9, weight_decay: 0.0, ease_in: None, schedule: Schedule::Constant });
    Settings {
        seed: 1,
        epochs: 4,
        batch_size: BATCH,
        patience: None,
        monitor: Monitor::Loss,
        augmentation: Augmentation::default(),
        tensors: (0..tensors)
            .map(|k| TensorSpec {
                name: format!("tensor {k}"),
                is_list: false,
                optimizer,
                range: (-1.0, 250.0),
                epochs: None,
            })
            .collect(),
        revivals: Vec::new(),
    }
}

/// The median of the epochs after the first, and the device memory that is then reserved.
fn time(
    learner: Box<dyn Learner>,
    settings: &Settings,
    dataset: &Dataset,
    gpu: &Gpu,
) -> Result<(Pass, String), Box<dyn Error>> {
    let mut trainer = Trainer::new(settings, dataset, learner, Progress::default());
    while !trainer.progress.is_finished(settings) {
        trainer.epoch(&mut |_| ())?;
    }
    let mut passes = trainer.progress.train.split_off(1);
    passes.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok((
        passes.swap_remove(passes.len() / 2),
        gpu.reserved_bytes().map_or("unknown".into(), |bytes| (bytes >> 20).to_string()),
    ))
}
