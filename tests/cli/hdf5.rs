//! Heidelberg-layout files, as h5py wrote them from `hdf5/make.py`.

use std::io::Write;
use std::path::PathBuf;

use crate::sandbox::{Sandbox, numbers, repository};

pub fn fixture(name: &str) -> PathBuf {
    repository().join(format!("tests/hdf5/{name}.h5"))
}

pub fn zipped(name: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("any name.h5", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&std::fs::read(fixture(name)).unwrap()).unwrap();
    archive.finish().unwrap().into_inner()
}

fn from_file(path: PathBuf) -> String {
    format!("dataset={{kind='files',train='{}'}}", path.display())
}

const LONG_AND_EXACT: [&str; 2] = ["simulation.duration=1300", "simulation.dt=false"];

#[test]
fn every_number_type_and_filter_gives_the_typed_spikes() {
    let sandbox = Sandbox::new();
    let typed = "dataset.train=[{label=0,spikes=[[7.8125,0],[7.8125,2],[15.625,1],[320.3125,2]]},{label=1,spikes=[]},\
                 {label=1,spikes=[[31.25,1],[1168.9453125,0]]}]";
    let expected = sandbox.trace("x.toml", &[&LONG_AND_EXACT[..], &[typed]].concat());
    assert!(numbers(&expected["spikes"][2]["hidden"]).iter().any(|&time| time > 1169.0));

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&std::fs::read(fixture("half")).unwrap()).unwrap();
    sandbox.write("packed.H5.gz", packed.finish().unwrap());
    sandbox.write("packed.h5.zip", zipped("half"));
    for path in [
        fixture("half"),
        fixture("single-compressed"),
        fixture("double"),
        "packed.H5.gz".into(),
        "packed.h5.zip".into(),
    ] {
        assert_eq!(sandbox.trace("x.toml", &[&LONG_AND_EXACT[..], &[&from_file(path)]].concat()), expected);
    }
}

#[test]
fn speakers_are_held_out_and_lost_spikes_are_reported() {
    let finished =
        Sandbox::new().succeed(&["check", "x.toml", &from_file(fixture("half")), "dataset.validation={speakers=[3]}"]);
    assert!(finished.stdout.contains("2 train, 1 validation, 0 test"));
    assert!(finished.stderr.contains("33.33% of the input spikes"));
}

#[test]
fn a_run_is_named_by_the_contents_of_its_files_and_not_their_place() {
    let sandbox = Sandbox::new();
    let name = |source: &str, copy: &str| {
        sandbox.write(copy, std::fs::read(fixture(source)).unwrap());
        sandbox.name("x.toml", &[&from_file(copy.into())])
    };
    assert_eq!(name("half", "a.h5"), name("half", "b.h5"));
    assert_ne!(name("half", "a.h5"), name("double", "a.h5"));
}

#[test]
fn bad_files_are_refused_by_name_and_place() {
    let sandbox = Sandbox::new();
    let whole = std::fs::read(fixture("half")).unwrap();
    sandbox.write("cut.h5", &whole[..whole.len() / 2]);
    sandbox.write("text.h5", "time,channel");
    for (path, setting, parts) in [
        (fixture("negative-time"), "seed=1", &["negative-time.h5", "sample 2", "-0.25"][..]),
        (fixture("negative-unit"), "seed=1", &["sample 2", "unit -1"]),
        (fixture("uneven-rows"), "seed=1", &["sample 2", "2 times but 1 units"]),
        (fixture("missing-label"), "seed=1", &["3 rows", "`labels` has 2"]),
        (fixture("half"), "dataset.channels=2", &["sample 0", "unit 2", "`dataset.channels`"]),
        (fixture("half"), "dataset.classes=1", &["sample 1", "label 1", "`dataset.classes`"]),
        (fixture("half"), "dataset.validation.speakers=[4]", &["speaker 4", "[3, 7]"]),
        (fixture("half"), "simulation.duration=1", &["100.00%", "milliseconds"]),
        ("cut.h5".into(), "seed=1", &["cut.h5", "cut short"]),
        ("text.h5".into(), "seed=1", &["text.h5", "no HDF5 file"]),
        ("absent.h5".into(), "seed=1", &["absent.h5", "relative path"]),
        ("x.toml".into(), "seed=1", &["unknown format"]),
    ] {
        sandbox.fail(&["check", "x.toml", &from_file(path), setting], 2, parts);
    }
}

#[test]
fn classes_are_matched_by_their_names() {
    let sandbox = Sandbox::new();
    let loss = |test: &str| {
        let test = format!("dataset.test='{}'", fixture(test).display());
        sandbox.run("x.toml", &[&from_file(fixture("named")), &test]).summary("test_loss")
    };
    assert_eq!(loss("named"), loss("named-backwards"));
    assert_eq!(loss("named"), loss("half"));
}
