//! The `word_count` example.

use std::ffi::OsString;
use std::path::Path;

#[allow(dead_code, reason = "the tests call `run`, not `main`")]
#[path = "../../examples/word_count/main.rs"]
mod example;

fn count(file: &Path, options: &[&str]) -> Result<Vec<u8>, String> {
    let args = [file.as_os_str().to_owned()]
        .into_iter()
        .chain(options.iter().map(OsString::from));
    let mut out = Vec::new();
    example::run(args, &mut out)
        .map(|()| out)
        .map_err(|error| error.to_string())
}

#[test]
#[cfg(unix)]
fn agrees_with_tr_sort_and_uniq() {
    let text = tempfile::NamedTempFile::new().unwrap();
    let script = r#"cat README.md docs/*.md src/*/*.rs > "$0"
        tr -s '[:space:]' '\n' < "$0" | grep -v '^$' | sort | uniq -c | sed 's/^ *//' | sort -s -k1,1nr"#;
    let mut shell = std::process::Command::new("sh");
    let expected = shell
        .args(["-c", script])
        .arg(text.path())
        .env("LC_ALL", "C")
        .output()
        .unwrap()
        .stdout;
    assert!(expected.len() > 50_000);
    for options in [&[][..], &["--shards", "1"], &["--shards", "3"]] {
        assert!(
            count(text.path(), options).unwrap() == expected,
            "with {options:?}"
        );
    }
}

#[test]
fn takes_files_as_they_are_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let long = "x".repeat(100_000);
    for (text, expected) in [
        (&b""[..], &b""[..]),
        (b"\xef\xbb\xbfto be\r\n\x0b\x0cto", b"2 to\n1 be\n"),
        (b"caf\xe9 \0", b"1 \0\n1 caf\xe9\n"),
        (
            format!("{long} {long}").as_bytes(),
            format!("2 {long}\n").as_bytes(),
        ),
    ] {
        std::fs::write(&file, text).unwrap();
        assert!(count(file.path(), &[]).unwrap() == expected);
    }
}

#[test]
fn bad_arguments_are_named() {
    assert!(
        count(Path::new("no-such-file"), &[])
            .unwrap_err()
            .contains("cannot read no-such-file")
    );
    assert!(
        count(Path::new("Cargo.toml"), &["--shards", "0"])
            .unwrap_err()
            .contains("--shards needs a number")
    );
    assert!(
        count(Path::new("Cargo.toml"), &["--fast"])
            .unwrap_err()
            .contains("\"--fast\"")
    );
}

#[test]
fn a_reader_that_leaves_is_no_error_but_a_full_output_is() {
    let args = || [OsString::from("Cargo.toml")];
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    example::run(args(), writer).unwrap();
    let error = example::run(args(), &mut [0; 10][..]).unwrap_err();
    assert!(error.to_string().contains("cannot write the counts"));
}
