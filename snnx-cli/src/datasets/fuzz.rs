//! No file makes a parser of ours panic. Each case is a good file with a few random edits.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::files::{self, Wanted};
use super::{Limits, Needs};
use crate::experiment::{Presence, Study};

const PIECES: [&str; 28] = [
    "",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    "\"",
    "-1",
    "0",
    "1e999",
    "nan",
    "18446744073709551616",
    ".",
    "é",
    "\u{feff}",
    " ",
    "end",
    "[",
    "]",
    "{}",
    "=",
    "false",
    "label",
    "time",
    "%",
    ":",
    "T",
    "99999",
];
const EXPERIMENT: &str = r#"sweep.seed = [1, 2]
variant.a.loss.gain = 2
dataset = { kind = "inline", train = [{ label = 0, spikes = [[1, 0]] }, { label = 1, spikes = [[2, 1]] }], validation.fraction = 0.5 }
simulation = { duration = 10, dt = 1 }
population.output = { neuron = { model = "lif", tau_mem = [5, 6] }, synapse.model = "alpha", activity.target = 1 }
projection.feed = { from = "input", to = "output", delay = { min = 0, max = 1 }, learn = ["delay"] }
loss = { kind = "cross-entropy", readout = "mean" }
figure.f = { x = "seed", y = "epochs" }
train.epochs = 1
"#;

/// Each replaces up to so many bytes, from a share of the way through, with a piece or a byte.
fn edited(good: &[u8], edits: &[(f64, usize, usize, u8)]) -> Vec<u8> {
    edits.iter().fold(good.to_vec(), |mut bytes, &(share, length, piece, byte)| {
        let start = (share * bytes.len() as f64) as usize;
        bytes.splice(
            start..bytes.len().min(start + length),
            PIECES.get(piece).map_or(vec![byte], |own| own.as_bytes().into()),
        );
        bytes
    })
}

fn array() -> Vec<u8> {
    let mut bytes = Vec::new();
    ndarray_npy::WriteNpyExt::write_npy(&ndarray::Array3::<u8>::ones((2, 3, 2)), &mut bytes).unwrap();
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn data_files(edits in prop::collection::vec((0.0..1.0, 0..4usize, 0..34usize, any::<u8>()), 0..4)) {
        let (folder, spec) = (tempfile::tempdir().unwrap(), Study::of_text(EXPERIMENT.into(), Path::new("x"), &[], &[]).unwrap().dataset().unwrap().0);
        let wanted = Wanted::new(&spec, &Needs { outputs: Some(1), duration: Some(10.0), ..Needs::default() }, Limits::of(None, None));
        for (name, good) in [
            ("events.csv", "sample,time,channel,label,speaker\n0,1.5,0,a,1\n1,2,1,b,2\n2,,,a,1\n".into()),
            ("patterns.csv", "name;input.0;input.1;output.0;probability\na;1;0,5;1;1\nb;0;1;0;0,5\n".into()),
            ("emergent.tsv", "_H:\t$Name\t%Input[2:0,0]<2:1,2>\t%Input[2:0,1]\t%Output[1:0]<1:1>\n_D:\ta\t1\t0\t1\n".into()),
            ("flat.pat", "a 1 0 1\nb 0 1 0\n".into()),
            ("rbp.pat", "rbp : 3 2\na\nH 1 3 input 1 0\nS 1 2 hidden 1\nT 3 1 output 1\nend\n".into()),
            ("counts.npy", array()),
        ] {
            std::fs::write(folder.path().join(name), edited(&good, &edits)).unwrap();
            let read = files::read_one(&folder.path().join(name), &wanted);
            prop_assert!(read.is_ok() || !edits.is_empty(), "{name}");
        }
    }

    #[test]
    fn experiment_files(edits in prop::collection::vec((0.0..1.0, 0..3usize, 0..28usize, any::<u8>()), 0..3)) {
        let text = String::from_utf8_lossy(&edited(EXPERIMENT.as_bytes(), &edits)).into();
        let plan = Study::of_text(text, Path::new("x"), &[], &[]).and_then(|mut study| {
            (study.sources.presence, study.sources.memory) = (Presence::Required, Some(6e7));
            study.plan(&study.runs[0])
        });
        let message = plan.err().map(|refusal| refusal.to_string());
        prop_assert!(message.is_none() || !edits.is_empty(), "{message:?}");
    }
}
