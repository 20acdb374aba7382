//! Users' own spikes: tables, arrays, encodings, and `snnx data`.

use polars::prelude::{ParquetWriter, df};
use serde_json::Value;

use crate::sandbox::{Sandbox, column, read_table, texts};

pub const EVENTS: &str = "sample,time,channel,label\n0,1,0,left\n0,4.5,1,left\n1,2,1,right\n1,12,2,right\n2,,,up\n";
const INLINE: &str =
    "dataset={test=false,train=[{label=0,spikes=[[1,0],[4.5,1]]},{label=1,spikes=[[2,1],[12,2]]},{label=2,spikes=[]}]}";

pub fn files(train: &str) -> String {
    format!("dataset={{kind='files',train={train}}}")
}

fn trace(sandbox: &Sandbox, name: &str, contents: impl AsRef<[u8]>, more: &[&str]) -> Value {
    sandbox.write(name, contents);
    sandbox.trace("x.toml", &[&[&files(&format!("'{name}'"))[..]], more].concat())
}

#[test]
fn tables_as_people_save_them_give_the_clean_result() {
    let sandbox = Sandbox::new();
    let (expected, mut parquet) = (sandbox.trace("x.toml", &[INLINE]), Vec::new());
    let frame = df!("Sample" => [0i16, 0, 1, 1, 2], "time" => [Some(1f32), Some(4.5), Some(2.0), Some(12.0), None],
        "channel" => [Some(0u8), Some(1), Some(1), Some(2), None], "label" => [0.0, 0.0, 1.0, 1.0, 2.0]);
    ParquetWriter::new(&mut parquet).finish(&mut frame.unwrap()).unwrap();
    for (name, contents) in [
        ("clean.csv", EVENTS.into()),
        ("windows.csv", format!("\u{feff}{}", EVENTS.replace('\n', "\r\n")).into_bytes()),
        ("german.csv", EVENTS.replace(',', ";").replace('.', ",").into()),
        ("tabs.TSV", EVENTS.replace(',', "\t").into()),
        ("titled.csv", format!("Recordings of May, cleaned\n\n{EVENTS}").into()),
        (
            "frame.csv",
            ", Label ,CHANNEL,Time,Sample\n7,1.0,2.0,12,1.0\n,,,,\n3,0,1,4.5,0\n\n4,2,,,2\n5,1,1,2,1\n6,0.0,0,1,0\n"
                .into(),
        ),
        ("notes.csv", EVENTS.replace('\n', ",good; checked\n").replacen("good; checked", "note", 1).into()),
        ("german.tsv", EVENTS.replace(',', "\t").replace('.', ",").into()),
        ("r.csv", EVENTS.replace(",,,", ",NA,NA,").replace("\n1,", "\n1.10,").replace("\n0,", "\n1.1,").into()),
        ("small.parquet", parquet),
    ] {
        assert_eq!(trace(&sandbox, name, contents, &[]), expected, "{name}");
    }
    let micro = "sample,time,channel,label\na,1000,0,0\na,4500,1,0\nb,2000,1,1\nb,12000,2,1\nc,,,2\n";
    assert_eq!(trace(&sandbox, "micro.csv", micro, &["dataset.time_unit=us"]), expected);
    sandbox.write(
        "saved.toml",
        format!("\u{feff}{}", crate::sandbox::EXPERIMENT.replace('\n', "\r\n").replace("size = 19", "size = 19.0")),
    );
    assert_eq!(sandbox.name("saved.toml", &[]), sandbox.name("x.toml", &[]));
}

#[test]
fn a_test_file_may_lack_labels_or_have_them_in_another_order() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", EVENTS);
    sandbox.write("test.csv", "sample,time,channel,label\nb,3,1,up\na,2,1,right\n");
    let settings = [&files("'train.csv'")[..], "dataset.test=test.csv"];
    let predictions = read_table(sandbox.run("x.toml", &settings).run_file("predictions.parquet"));
    assert_eq!(
        (texts(&predictions, "sample"), column(&predictions, "label")),
        (vec!["a".into(), "b".into()], vec![1.0, 2.0])
    );
    assert_eq!(texts(&predictions, "label_name"), ["right", "up"]);
    sandbox.write("test.csv", "sample,time,channel,label\nb,3,1,down\n");
    sandbox.fail(&[&["check", "x.toml"], &settings[..]].concat(), 2, &["dataset.test", "`down`"]);
}

#[test]
fn faulty_tables_are_refused_by_file_and_place() {
    let sandbox = Sandbox::new();
    for (rows, setting, cause) in [
        ("0,1,0,0\n0,-1,0,0", "seed=1", "line 3: the time"),
        ("0,inf,0,0", "seed=1", "line 2: the time"),
        ("0,NaN,0,0", "seed=1", "line 2: the time"),
        ("0,1,3,0", "dataset.channels=3", "line 2: a channel is a whole number from 0 to 2"),
        ("0,1,0.5,0", "seed=1", "line 2: a channel"),
        ("0,1,0,0\n1,1,0,2", "dataset.classes=2", "line 3: a label"),
        ("0,1,0,0\n1,1,0,1\n0,2,0,1", "seed=1", "line 4: the sample `0` has another label than in line 2"),
        ("0,1,0,0\n1,1,0,NA", "seed=1", "line 3: the label is missing"),
        ("", "seed=1", "no samples"),
        ("0,0.001,0,0\n1,0.03,0,1", "seed=1", "time_unit = \"s\""),
        ("0,0,0,0\n0,9000,0,0\n1,30000,0,1", "seed=1", "another unit"),
        ("0,1,0,0\n1,30,0,1", "dataset.time_unit=s", "another unit"),
        ("0,1,0,0\n1,30,0,1", "dataset.time_unit=us", "last spike is at 0.03 ms"),
    ] {
        sandbox.write("bad.csv", format!("sample,time,channel,label\n{rows}\n"));
        sandbox.fail(&["run", "x.toml", &files("'bad.csv'"), setting], 2, &["bad.csv", cause]);
    }
    sandbox.write("bad.tsv", "sample\ttime\tchannel\tlabel\n0\t5\t0\t0\n1\t1,947\t0\t1\n");
    sandbox.fail(&["check", "x.toml", &files("'bad.tsv'")], 2, &["line 3", "decimals or thousands"]);
    sandbox
        .write("bad.csv", format!("X,size,label\n{}", String::from_iter((1..=10).map(|row| format!("{row},0.5,0\n")))));
    sandbox.fail(&["check", "x.toml", &files("'bad.csv'")], 2, &["`x` counts the rows"]);
    sandbox.write("train.csv", EVENTS);
    sandbox.write("early.csv", "sample,time,channel,label\n0,0.012,0,left\n");
    sandbox.fail(
        &["check", "x.toml", &files("'train.csv'"), "dataset.test=early.csv"],
        2,
        &["early.csv", "another unit"],
    );
    sandbox.succeed(&["check", "x.toml", &files("'early.csv'"), "dataset.time_unit=ms"]);
}

#[test]
fn a_network_too_large_for_memory_is_refused_before_it_is_made() {
    let huge = [
        "dataset={kind='yin-yang'}",
        "projection.loop=false",
        "population.hidden.size=500000",
        "train.batch_size=5000",
    ];
    Sandbox::new().fail(&[&["run", "x.toml"], &huge[..]].concat(), 2, &["of memory", "500000"]);
}

#[test]
fn counts_are_spikes_at_the_start_of_their_bins() {
    let (sandbox, arrays) = (Sandbox::new(), files("{input='x.npy',labels='y.npy'}"));
    sandbox.write_array(
        "x.npy",
        &[2, 4, 3],
        [[1u8, 0, 0], [0; 3], [0, 2, 0], [0; 3], [0; 3], [1, 1, 0], [0; 3], [0; 3]].concat(),
    );
    sandbox.write_array("y.npy", &[2], [1i16, 0]);
    let inline = |step: u8| {
        format!(
            "dataset={{channels=3,test=false,train=[{{label=1,spikes=[[0,0],[{0},1],[{0},1]]}},{{label=0,spikes=[[{step},0],[{step},1]]}}]}}",
            2 * step
        )
    };
    assert_eq!(sandbox.trace("x.toml", &[&arrays]), sandbox.trace("x.toml", &[&inline(10)]));
    assert_eq!(sandbox.trace("x.toml", &[&arrays, "dataset.bin=2"]), sandbox.trace("x.toml", &[&inline(2)]));
    sandbox.write_array("short.npy", &[2, 2, 3], [[0u8; 3], [1, 0, 0], [0; 3], [0, 0, 1]].concat());
    let short = "dataset.test={input='short.npy',labels='y.npy'}";
    sandbox.succeed(&["data", "convert", "x.toml", "short.parquet", "--split", "test", &arrays, short]);
    assert_eq!(column(&read_table(sandbox.path("short.parquet")), "time"), [10.0, 10.0]);
    sandbox.fail(&["check", "x.toml", &files("'x.npy'")], 2, &["no labels", "y.npy"]);
    for (count, cause) in [(-1.0, "entry [1, 0, 0] is -1"), (0.5, "no count"), (1e12, "the limit")] {
        sandbox.write_array("x.npy", &[2, 1, 1], [1.0, count]);
        sandbox.fail(&["check", "x.toml", &arrays], 2, &["x.npy", cause]);
    }
}

#[test]
fn features_become_latencies_or_poisson_trains_and_channels_can_be_pooled() {
    let sandbox = Sandbox::new();
    sandbox.write("table.csv", "length,width,label\n10,7,a\n30,3,b\n15,3,b\n");
    let convert = |name: &str, settings: &[&str]| {
        sandbox.succeed(&[&["data", "convert", "x.toml", name, &files("'table.csv'")], settings].concat());
        read_table(sandbox.path(name))
    };
    let latencies = convert("latency.parquet", &["dataset.encoding={kind='latency',from=0,to=8,scale=true}"]);
    assert_eq!(column(&latencies, "time"), [0.0, 8.0, 8.0, 0.0, 2.0, 0.0]);
    sandbox.fail(&["check", "x.toml", &files("'table.csv'"), "dataset.encoding.kind=latency"], 2, &["scale = true"]);

    let trains =
        convert("rate.parquet", &["dataset.encoding={kind='rate',to=100,scale=true}", "simulation.duration=100000"]);
    let rows = Vec::from_iter(
        column(&trains, "sample").into_iter().zip(column(&trains, "channel")).zip(column(&trains, "time")),
    );
    let times = |own| Vec::from_iter(rows.iter().filter(|row| row.0 == own).map(|row| row.1));
    let (full, quarter) = (times((1.0, 0.0)), times((2.0, 0.0)));
    assert!(times((0.0, 0.0)).is_empty() && full.len().abs_diff(10_000) < 400 && quarter.len().abs_diff(2500) < 200);
    let long = full.windows(2).filter(|pair| pair[1] - pair[0] > 10.0).count() as f64;
    assert!((long / full.len() as f64 - (-1f64).exp()).abs() < 0.02);

    let pooled = "dataset={test=false,train=[{label=0,spikes=[[1,0],[4.5,0]]},{label=1,spikes=[[2,0],[12,1]]},{label=2,spikes=[]}]}";
    assert_eq!(sandbox.trace("x.toml", &[INLINE, "dataset.pool=2"]), sandbox.trace("x.toml", &[pooled]));
}

#[test]
fn a_set_is_described_and_survives_every_conversion() {
    let sandbox = Sandbox::new();
    let (expected, mut last) = (trace(&sandbox, "a.csv", EVENTS, &[]), "a.csv");
    for name in ["b.parquet", "c.tsv", "d.h5", "e.csv"] {
        sandbox.succeed(&["data", "convert", std::mem::replace(&mut last, name), name]);
        assert_eq!(sandbox.trace("x.toml", &[&files(&format!("'{name}'"))]), expected, "{name}");
    }
    sandbox.fail(&["data", "convert", "a.csv", "e.csv"], 2, &["exists already"]);
    let text = sandbox.succeed(&["data", "describe", "d.h5"]).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.contains("train 3 3 0 4 0 to 2, median 2 0 to 12, median 4.5 channels 3 classes 3 (left, right, up)"),
        "{text}"
    );
    assert!(sandbox.path("results/data-d/dataset.png").exists());
    assert!(sandbox.succeed(&["data", "describe", "yin-yang"]).stdout.contains("5000"));
}

#[test]
fn braille_is_split_70_10_20_within_each_class() {
    let sandbox = Sandbox::new();
    let rows = String::from_iter(
        (0..60).map(|sample| format!("{sample},5,{},{}\n", sample % 3, if sample < 40 { "A" } else { "B" })),
    );
    sandbox.fail(&["run", "x.toml", "dataset.kind=braille"], 2, &["braille.parquet", "pickles"]);
    sandbox.write("letters.csv", format!("sample,time,channel,label\n{rows}"));
    let results = sandbox.run("x.toml", &["dataset={kind='braille',path='letters.csv'}"]);
    assert_eq!(["train", "validation", "test"].map(|split| results.metric(split, "samples")[0]), [42.0, 6.0, 12.0]);
    assert_eq!(column(&read_table(results.run_file("predictions.parquet")), "label").iter().sum::<f64>(), 4.0);
}
