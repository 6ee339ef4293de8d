//! `fleet`: shows that the shipped SQL gives `report`'s figures.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{self, read, root};

/// Exports a small fleet as Parquet, and compares docs/hottest-members.sql with `report`
#[derive(clap::Args)]
pub struct Args {
    /// Use Spark, which needs Java 17, rather than DuckDB
    #[arg(long)]
    spark: bool,
}

const DUCKDB: &str = "duckdb==2.0.1";
const SPARK: &str = "pyspark==4.3.0";

struct Host {
    name: &'static str,
    service: &'static str,
    samples: PathBuf,
}

/// What must agree, by its names in `report`'s JSON and in the query.
const COLUMNS: [(&str, &str); 10] = [
    ("event", "event"),
    ("type", "type"),
    ("size", "type_size"),
    ("offset", "field_offset"),
    ("field", "field"),
    ("reason", "reason"),
    ("samples", "samples"),
    ("period", "period"),
    ("loads", "loads"),
    ("stores", "stores"),
];

pub fn run(args: Args) -> Result<()> {
    let (engine, package) = if args.spark { ("spark", SPARK) } else { ("duckdb", DUCKDB) };
    let fieldprof = shell::fieldprof()?;
    let work = shell::work_dir("fleet")?;
    let python = install(&work, engine, package)?;
    let exports = work.join("exports");
    let _ = fs::remove_dir_all(&exports);
    fs::create_dir(&exports)?;

    let hosts = hosts(&fieldprof, &work)?;
    for Host { name, service, samples } in &hosts {
        let mut export = Command::new(&fieldprof);
        export.args(["export", "--format", "parquet", "-i"]).arg(samples);
        export.args(["--label", &format!("host={name}"), "--label", &format!("service={service}")]);
        shell::run(export.arg("-o").arg(exports.join(format!("{name}.parquet"))))?;
    }

    let services = [None, Some("api")];
    let filter = |service: Option<&str>| {
        service.map_or("TRUE".to_owned(), |name| format!("labels['service'] = '{name}'"))
    };
    let mut query = Command::new(&python);
    query.current_dir(&work).env("SPARK_LOCAL_IP", "127.0.0.1");
    query.arg(root().join("xtask/src/tasks/fleet/query.py")).arg(engine);
    query.arg(root().join("docs/hottest-members.sql")).arg(&exports).args(services.map(filter));
    let answers: [Vec<Value>; 2] = serde_json::from_str(&read(&mut query)?)?;

    for (service, rows) in services.into_iter().zip(answers) {
        let chosen: Vec<_> =
            hosts.iter().filter(|host| service.is_none_or(|name| name == host.service)).collect();
        let mut report = Command::new(&fieldprof);
        report.args(["report", "--by", "field", "--format", "json"]);
        for host in &chosen {
            report.arg("-i").arg(&host.samples);
        }
        let report: Value = serde_json::from_str(&read(&mut report)?)?;
        compare(report["rows"].as_array().context("the report has no rows")?, &rows)?;
        let (hosts, members, samples) = (chosen.len(), rows.len(), &report["samples"]);
        println!(
            "{package} agrees with report where {}: {hosts} hosts, {members} rows, {samples} samples",
            filter(service)
        );
    }
    Ok(())
}

/// The Python of an environment that has the package.
fn install(work: &Path, engine: &str, package: &str) -> Result<PathBuf> {
    let environment = work.join(format!("{engine}-venv"));
    let python = environment.join("bin/python");
    if !environment.join("bin/pip").exists() {
        shell::run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    }
    shell::run(Command::new(&python).args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        package,
    ]))?;
    Ok(python)
}

/// Two hosts run one build and a third runs the next, in which one type has changed. The last has
/// only a saved profile.
fn hosts(fieldprof: &Path, work: &Path) -> Result<Vec<Host>> {
    let saved = root().join("testdata/views/version-1.fieldprof");
    let mut hosts = vec![Host { name: "old1", service: "api", samples: saved }];
    let record = |samples: &Path| {
        let mut command = Command::new(fieldprof);
        command.env("FIELDPROF_CACHE_DIR", work.join("cache")).args(["record", "-o"]).arg(samples).arg("--");
        command
    };
    if !record(&work.join("probe.data")).arg("true").status()?.success() {
        println!("skipped the fresh recordings: this machine does not allow sampling");
        return Ok(hosts);
    }
    for (name, service, release) in
        [("web1", "api", "THIS"), ("web2", "batch", "THIS"), ("web3", "api", "NEXT")]
    {
        let (program, samples) = (work.join(format!("server-{name}")), work.join(format!("{name}.data")));
        let mut compile = Command::new("cc");
        compile.args(["-O2", "-g", &format!("-D{release}_RELEASE"), "-o"]).arg(&program);
        shell::run(compile.arg(root().join("testdata/views/server.c")))?;
        read(record(&samples).arg(&program))?;
        hosts.push(Host { name, service, samples });
    }
    Ok(hosts)
}

fn compare(report: &[Value], query: &[Value]) -> Result<()> {
    let figures = |rows: &[Value], names: [&str; COLUMNS.len()], percent: &str| {
        let figures = |row: &Value| (names.map(|name| row[name].to_string()), row[percent].as_f64());
        let mut rows: Vec<_> = rows.iter().map(figures).collect();
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        rows
    };
    let expected = figures(report, COLUMNS.map(|(name, _)| name), "percent");
    let found = figures(query, COLUMNS.map(|(_, name)| name), "percent_of_event");
    ensure!(report.iter().any(|row| row["field"].is_string()), "the report names no member");
    ensure!(expected.len() == found.len(), "report has {} rows, the query {}", expected.len(), found.len());
    for (expected, found) in expected.iter().zip(&found) {
        let is_close = expected.1.zip(found.1).is_some_and(|(a, b)| (a - b).abs() < 1e-9);
        ensure!(expected.0 == found.0 && is_close, "report has {expected:?}, the query {found:?}");
    }
    Ok(())
}
