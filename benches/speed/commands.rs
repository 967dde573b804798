//! Commands: import beside parsing the same files, and the rest beside `--version`.

use std::{path::Path, time::Instant};

use serde_json::{Value, json};

use crate::{data, site::Site};

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

fn parse_only(folder: &Path) {
    for file in walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|file| file.path().to_string_lossy().ends_with("json"))
    {
        let text = std::fs::read_to_string(file.path()).unwrap();
        serde_json::Deserializer::from_str(&text)
            .into_iter::<Value>()
            .for_each(|value| drop(std::hint::black_box(value)));
    }
}

fn time_import(label: &str, folder: &Path) {
    let fastest = |time: &dyn Fn() -> f64| (0..3).map(|_| time()).fold(f64::MAX, f64::min);
    let floor = fastest(&|| seconds(|| parse_only(folder)));
    let import = fastest(&|| {
        let site = Site::new();
        seconds(|| site.import(folder))
    });
    println!("import of {label}: {import:.2} s; parsing alone {floor:.2} s; ratio {:.1}", import / floor);
}

pub fn run() {
    let site = Site::new();
    let charts: Vec<Vec<Value>> = (0..40).map(|index| data::chart(&format!("p{index}"), 2000)).collect();
    for folder in ["bundles", "lines", "patients", "people"] {
        std::fs::create_dir(site.path(folder)).unwrap();
    }
    for (index, chart) in charts.iter().enumerate() {
        let bundle = json!({"resourceType": "Bundle", "entry": chart.iter().map(|resource| json!({"resource": resource})).collect::<Vec<_>>()});
        std::fs::write(site.path(&format!("bundles/{index}.json")), format!("{bundle:#}")).unwrap();
    }
    data::write_lines(site.path("lines/all.ndjson"), &charts.concat());
    data::write_lines(site.path("patients/all.ndjson"), &data::patients(20_000));
    data::write_lines(
        site.path("people/all.ndjson"),
        &data::patients(20_000).into_iter().map(data::in_full).collect::<Vec<_>>(),
    );
    time_import("40 Bundles of 2,000 resources", &site.path("bundles"));
    time_import("80,000 lines of NDJSON", &site.path("lines"));
    time_import("20,000 Patients of 170 bytes, alone", &site.path("patients"));
    time_import("20,000 Patients in full, alone", &site.path("people"));
    std::env::var_os("BENCH_RECORDS").into_iter().for_each(|folder| time_import("BENCH_RECORDS", folder.as_ref()));

    site.import(&site.path("lines"));
    std::fs::write(
        site.path("formulary.csv"),
        (0..5000).fold("Drug,Tier\n".to_owned(), |file, row| file + &format!("metformin {row} mg,1\n")),
    )
    .unwrap();
    let prompts: String =
        data::prompts().iter().take(200).map(|prompt| format!("{}\n", json!({"text": prompt}))).collect();
    let floor = seconds(|| drop(site.run(&["--version"], "")));
    println!("\n| Command, with 80,000 resources stored | Milliseconds | Times `--version` |\n|---|--:|--:|");
    let commands = [
        "user add third --role admin",
        "user list",
        "token create third",
        "user reset third",
        "formulary formulary.csv",
        "screen",
        "audit export",
        "audit verify",
        "backup backup.db",
        "restore backup.db --data-dir restored --key-file data/chartwarden.key",
        "patient delete p0",
    ];
    for command in commands {
        let time = seconds(|| {
            drop(site.run(&command.split(' ').collect::<Vec<_>>(), if command == "screen" { &prompts } else { "" }))
        });
        println!("| {} | {:.0} | {:.0} |", command.split(" --").next().unwrap(), time * 1000.0, time / floor);
    }
}
