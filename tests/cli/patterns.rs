//! Files of patterns.

use polars::prelude::{ParquetWriter, df};

use crate::rate::sandbox;
use crate::sandbox::{read_table, texts};

const SHORT: &str = "simulation.duration=3";

#[test]
fn every_format_gives_what_inline_patterns_do() {
    let sandbox = sandbox();
    let inline = "dataset.train=[{input=[1,0,0.5],output=[1,0]},{input=[0,1,1],output=[0.25,1]}]";
    let expected = sandbox.trace("r.toml", &[inline, SHORT]);
    let mut parquet = Vec::new();
    let frame = df!("name" => ["a", "b"], "input.0" => [1, 0], "input.1" => [false, true], "input.2" => [0.5, 1.0], "output.0" => [1f32, 0.25], "output.1" => [0, 1]);
    ParquetWriter::new(&mut parquet).finish(&mut frame.unwrap()).unwrap();
    let emergent = "_H:\t$Name\t$Group\t%Input[2:0,0]<2:1,3>\t%Input[2:0,1]\t%Input[2:0,2]\t%Output[2:0,0]<2:2,1>\t%Output[2:1,0]\n\
                    _D:\ta\tx\t1\t0\t0.5\t1\t0\n_D:\tb\tx\t0\t1\t1\t0.25\t1\n";
    let rbp = "rbp : 3 2\r\n\r\na\r\nH 1 3 input 1 0 0.5 \r\nT 3 1 output 1 0\r\nend\r\n\r\nb\r\nH 1 3 input 0 1 1\r\nT 3 1 output .25 1\r\nend\r\n";
    for (name, contents) in [
        ("plain.csv", &b"name,input.0,input.1,input.2,output.0,output.1\na,1,0,0.5,1,0\nb,0,1,1,0.25,1\n"[..]),
        ("excel.csv", b"\xef\xbb\xbf;Name ;Output_1;Output_0;Input10;Input2;Input1\r\n0;a;0;1;0,5;0;1\r\n;;;;;;\r\n1;b;1,0;0,25;1;1;0\r\n"),
        ("table.parquet", &parquet),
        ("emergent.tsv", emergent.as_bytes()),
        ("FLAT.PAT", b"a\t1 0 .5   1 0 \nb 0 1 1 0.25 1\n"),
        ("rbp.pat", rbp.as_bytes()),
    ] {
        sandbox.write(name, contents);
        let settings = [&format!("dataset={{kind='files',train='{name}'}}")[..], "population.output.size=2", SHORT];
        let found = sandbox.trace("r.toml", &settings);
        assert_eq!((&found["loss"], &found["gradients"]), (&expected["loss"], &expected["gradients"]), "{name}");
        assert_eq!(texts(&read_table(sandbox.run("r.toml", &settings).run_file("predictions.parquet")), "name"), ["a", "b"]);
    }
}

#[test]
fn a_labelled_table_serves_rate_units_and_as_latencies_spiking_neurons() {
    let (sandbox, files) = (sandbox(), "dataset={kind='files',train='points.csv'}");
    sandbox.write("points.csv", "width,label,height\n0.25,1,1\n0.5,0,0\n");
    let inline = "dataset.train=[{label=1,input=[0.25,1]},{label=0,input=[0.5,0]}]";
    assert_eq!(sandbox.trace("r.toml", &[files, SHORT]), sandbox.trace("r.toml", &[inline, SHORT]));
    let spikes = "dataset={test=false,train=[{label=1,spikes=[[4,0],[10,1]]},{label=0,spikes=[[6,0],[2,1]]}]}";
    assert_eq!(
        sandbox.trace("x.toml", &[files, "dataset.encoding={kind='latency',from=2,to=10}"]),
        sandbox.trace("x.toml", &[spikes])
    );
    sandbox.fail(&["check", "x.toml", files], 2, &["need spikes", "latency"]);
}

#[test]
fn a_test_table_is_read_by_its_heads_and_not_by_its_order() {
    let sandbox = sandbox();
    sandbox.write("train.csv", "width,height,label\n0.25,1,1\n0.5,0,0\n");
    let settings = ["dataset={kind='files',train='train.csv',test='test.csv'}", SHORT];
    let [same, swapped] = ["width,height,label\n0.25,1,1\n", "label,height,width\n1,1,0.25\n"].map(|table| {
        sandbox.write("test.csv", table);
        sandbox.run("r.toml", &settings).summary("test_loss")
    });
    assert_eq!(same, swapped);
    sandbox.write("test.csv", "width,depth,label\n0.25,1,1\n");
    sandbox.fail(&["check", "r.toml", settings[0]], 2, &["test.csv", "`depth`"]);
}

#[test]
fn a_faulty_file_is_refused_with_its_place_and_cause() {
    let sandbox = sandbox();
    for (name, contents, cause) in [
        ("a.csv", "input.0,output.0\n1,0\n1,x\n", "line 3: in the column `output.0`, `x`"),
        ("a.csv", "input.0,output.0\n1,0\nNaN,1\n", "line 3: the column `input.0`"),
        ("a.csv", "input.0,output.0\n1,0,1\n", "line 2 has 3 cells"),
        ("a.csv", "input.0,output.0\n", "no samples"),
        ("a.csv", "0,1\n1,0\n", "must name the columns"),
        ("a.csv", "x,label\n1,0.5\n", "a label is a word, or a whole number"),
        ("a.parquet", "no table", "a.parquet"),
        ("a.pat", "p 1 0 1\n", "where the inputs end"),
        ("a.pat", "rbp : 3 2\np\nX 1 1 input 1\nend\n", "line 3: `X` is no kind"),
        ("a.pat", "rbp : 3 2\np\nT 1 1 output 1\n", "has no `end`"),
    ] {
        sandbox.write(name, contents);
        sandbox.fail(&["check", "r.toml", &format!("dataset={{kind='files',train='{name}'}}")], 2, &[cause]);
    }
}
