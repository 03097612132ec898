//! Arguments from files, as people save them.

use crate::support::*;

pub fn echo() -> Test {
    Test::spec(json!({"phases": [single("a", "Hi")], "return": "{args.x}"}))
}

pub fn read(name: &str, content: impl AsRef<[u8]>) -> Ran {
    echo().file(name, content).run_with(&["--dry-run", "--arg", &format!("x=@{name}")])
}

#[test]
fn tables_read_as_a_clean_one_does() {
    let expected = json!([{"id": "007", "text": "Zoë, \"no\";\ntwice"}, {"id": "8", "text": "5\" b"}]);
    let clean = "id,text\n007,\"Zoë, \"\"no\"\";\ntwice\"\n8,5\" b\n";
    let with =
        |separator: &str| clean.replace("id,", "id|").replace("7,", "7|").replace("8,", "8|").replace('|', separator);
    let saved = [
        ("a.csv", clean.to_owned()),
        ("A.CSV", format!("\u{feff}\r\n{}", with(";").replace('\n', "\r\n").replace("\r\n8", "\r\n;\r\n\r\n8"))),
        ("a.csv", format!("sep=;\n{}", with(";"))),
        ("a.csv", clean.replace('\n', "\r").trim_end().to_owned()),
        ("a.csv", clean.replace("text\n", "text ,,\n").replace("\"\n8", "\",,\n8").replace("b\n", "b,,\n,,,\n")),
        ("a.csv", with("\t")),
        ("a.tsv", with("\t")),
    ];
    for (name, content) in saved {
        assert_eq!(read(name, &content).status(0).json()["return"], expected, "{content:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{}", with("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    read("a.tsv", utf16).at("/return", expected);
    read("a.tsv", "a\tb\n\"Hi\" she said\t\n").at("/return", json!([{"a": "\"Hi\" she said", "b": ""}]));
    read("a.csv", "a, b\n1, 2\n").at("/return", json!([{"a": "1", "b": "2"}]));
    read("a.csv", "size;price, net\n1,5;2,50\n").at("/return", json!([{"size": "1,5", "price, net": "2,50"}]));
    read("a.csv", "text\none; two\nthree\n").at("/return/0/text", json!("one; two"));
    read("a.csv", "a,b\n").at("/return", json!([]));
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_cause() {
    let cases = [
        ("Report\nname,text\nAna,a\n", "a.csv:2: ", "title"),
        ("name,\nAna,bug\nBen,billing\n", "a.csv:1: ", "column 2 has cells and no name"),
        ("address\nMain St, Ayr, UK\nHigh St, Ely, UK\n", "a.csv:2: ", "3 cells"),
        ("Report,,,\nname,text,,gold\nAna,a,b,c\nBen,d,e,f\n", "a.csv:1: ", "title"),
        ("id,text\r\n1,\"a\r\nb\"\r\n\r\n2\r\n", "a.csv:5: ", "1 cell,"),
        ("id,text\n1,a\n2,b,c\n", "a.csv:3: ", "3 cells"),
        ("id,text,id\n1,2,3\n", "a.csv:1: ", "`id` stands twice"),
        ("id,text\n1,\"open\n2,b\n", "a.csv:2: ", "never closed"),
        ("id,text\n1,\"a \"b\" c\"\n", "a.csv:2: ", "lone quote"),
        ("id,text\n1,a\nid,text\n2,b\n", "a.csv:3: ", "header stands here again"),
        ("a,b;c\n1,2;3\n", "a.csv:1: ", "sep=;"),
        ("\"id\",m\n1,a\n\u{feff}\"id\",m\n", "a.csv:3: ", "header stands here again"),
        ("id, m\n1, \"a, b\"\n", "a.csv:2: ", "a space stands before"),
        ("1.5,2\n3,4\n", "a.csv:1: ", "needs a header"),
        ("", "a.csv:1: ", "empty"),
    ];
    for (content, place, cause) in cases {
        read("a.csv", content).stderr_has(place).refused(cause);
    }
    read("a.csv", b"id\ncaf\xe9\n").refused("line 2 isn't UTF-8; name the file's encoding, as in `--encoding");
    read("a.xlsx", "PK").refused("it is damaged");
    read("a.xls", "").refused("save it as .xlsx or CSV");
    read("a.jsonl", "{}\n\n{\"a\": }\n").refused("a.jsonl:3: ");
    read("a.jsonl", "[{}]\n").refused("must be one object");
}

#[test]
fn an_integer_is_kept_whole_or_refused() {
    let kept = "[18446744073709551615, -9223372036854775808, -0, 1e30, \"18446744073709551616\"]";
    read("a.json", kept).at("/return", json!([u64::MAX, i64::MIN, -0.0, 1e30, "18446744073709551616"]));
    read("a.json", "[\n{\"id\": 18446744073709551616}]").refused("a.json:2:8: 18446744073709551616 is past the limit");
    read("a.jsonl", "{}\n{\"id\": [-9223372036854775809]}").refused("a.jsonl:2: -9223372036854775809 is past");
    echo().run_with(&[r#"{"x": 123456789012345678901234}"#]).refused("put it in quotes");
}

#[test]
fn other_files_and_standard_input() {
    read("a.jsonl", "\u{feff}{\"n\": 1}\r\n \r\n{\"n\": 2}").at("/return", json!([{"n": 1}, {"n": 2}]));
    read("a.json", "[1, /* c */ 2,]").at("/return", json!([1, 2]));
    read("a.diff", "{a}\n\n").at("/return", json!("{a}\n\n"));
    let test = echo().stdin("k\r\n\r\n v \n").file("args.json", r#"{"x": 1}"#);
    let cases = [
        (["--lines", "x=-"], json!(["k", " v "])),
        (["--arg", "x=@-.csv"], json!([{"k": " v "}])),
        (["--arg", "x=@@a=b"], json!("@a=b")),
    ];
    for (words, expected) in cases {
        test.run_with(&[&words[..], &["--args", "args.json", r#"{"x": 2}"#]].concat())
            .status(0)
            .at("/return", expected);
    }
    test.run_with(&["--arg", "x=1", "--lines", "x=-"]).refused("given twice");
    test.run_with(&["--args", "-", "--lines", "x=-"]).refused("only one input");
    read("a.diff", "").status(0).stderr_has("the argument `x` is empty");
    test.run_with(&["--arg", "y=1"]).status(0).stderr_has("nothing reads the argument `y`");
}

#[test]
fn rows_that_may_be_no_records_get_a_warning() {
    let cases = [
        ("Ticket export, March\nid,text\n1,a\n", "a.csv:2: this row has words"),
        ("Tickets\nid;text\n1;a\n2;b;c\n", "a.csv:2: the table is read as one column"),
        ("name,kg\nwho,weight\na,1\nb,2\n", "a.csv:2: this row has words"),
        ("name,n\na,1\nb,2\n,3\n", "a.csv:4: this looks like a row of totals"),
        ("a,b,c\nx,y,z\n,,\nExported today,,\n", "a.csv:4: this looks like a note below"),
        ("name,n\na,1\nTotal,1\n", "a.csv:3: this looks like a row of totals"),
    ];
    cases.iter().for_each(|(content, warning)| drop(read("a.csv", content).status(0).stderr_has(warning)));
    read("a.tsv", "id\ttext\n1\t\"open\n2\tb\n3\t5\"\n").status(0).stderr_has("a.tsv:2: quotes make one cell");
    let indexed = read("a.csv", ",id\n0,a\n1,b\n").at("/return/1", json!({"": "1", "id": "b"}));
    assert!(!indexed.stderr.contains("a.csv:"));
}

#[test]
fn a_title_is_skipped_where_the_table_makes_that_plain() {
    let titles = ["Report\n", "\nReport,\n", "Report, 2026\n\n", "Report\nMarch\n,\n"];
    for (title, separator) in titles.into_iter().flat_map(|title| [(title, ","), (title, ";")]) {
        let file = title.to_owned() + &"id,text\n1,a\n".replace(',', separator);
        read("a.csv", &file)
            .status(0)
            .at("/return", json!([{"id": "1", "text": "a"}]))
            .stderr_has("as a title: `Report");
    }
    let words = json!([{"a": "w", "b": "x", "c": "y", "d": "z"}]);
    read("a.csv", "Made by,Ana,,\na,b,c,d\nw,x,y,z\n").at("/return", words.clone());
    read("a.csv", "id,text,,\nT1,crash,bug,ana\nT2,refund,billing,bob\n").refused("column 3 has cells and no name");
    read("a.csv", "Report,,,,\n,a,b,c,d\n,w,x,y,z\n").at("/return", words);
}

#[test]
fn the_encoding_that_is_named_reads_what_is_no_unicode() {
    let read = |content: &[u8], encoding| {
        echo().file("a.csv", content).run_with(&["--dry-run", "--arg", "x=@a.csv", "--encoding", encoding])
    };
    let cafe = json!([{"a": "Café €"}]);
    read(b"a\nCaf\xe9 \x80\n", "windows-1252").at("/return", cafe.clone());
    read("a\nCafé €\n".as_bytes(), "latin-1").at("/return", cafe);
    read(b"a\0\n\0b\0", "utf-16le").at("/return", json!([{"a": "b"}]));
    read(b"a\n\x81 \n", "shift_jis").refused("neither Unicode nor Shift_JIS");
    read(b"a\n", "klingon").refused("such as windows-1252");
}
