//! `--files` and `--chunk`

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::inputs::echo;
use crate::support::office::{pdf, png, zipped};
use crate::support::*;

const DRAWING: &str = "10 10 100 20 re f";

fn items(test: &Test, words: &[&str]) -> Vec<Value> {
    test.run_with(&[&["--dry-run"], words].concat()).status(0).json()["return"].as_array().unwrap().clone()
}

fn page(text: &str) -> String {
    format!("BT /F 10 Tf 10 25 Td ({text}) Tj ET")
}

/// The sizes of the images in a request.
pub fn images(request: &Request) -> Vec<(u32, u32)> {
    let size = |rest: &str| {
        let image = image::load_from_memory(&BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap()).unwrap();
        (image.width(), image.height())
    };
    request.body.to_string().split(";base64,").skip(1).map(size).collect()
}

#[test]
fn patterns_match_as_in_a_shell_without_what_git_ignores() {
    let names = ["b.md", "A.MD", "deep/c.md", "deep/.hidden.md", "~$b.md", "build/d.md", "e.txt"];
    let test = names.iter().fold(echo(), |test, name| test.file(&format!("docs/{name}"), name));
    let test = test.file("docs/empty.md", "\n").file(".gitignore", "build/").committed();
    let paths = |patterns: &[&str]| {
        let words: Vec<&str> = patterns.iter().flat_map(|pattern| ["--files", pattern]).collect();
        items(&test, &words).iter().map(|item| item["path"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(paths(&["x=docs/*.md"]), ["docs/A.MD", "docs/b.md"]);
    assert_eq!(paths(&["x=./**/*.md"]), ["docs/A.MD", "docs/b.md", "docs/deep/c.md"]);
    assert_eq!(paths(&["x=docs/e.txt", "x=docs", "x=!docs/*.md"]), ["docs/deep/c.md", "docs/e.txt"]);
    assert_eq!(paths(&["x=.", "x=!./docs/**/*.md", "x=!*.json"]), ["docs/e.txt"]);
    test.run_with(&["--files", "x=docs/*.md"]).stderr_has("an empty file makes no item: `docs/empty.md`");
    test.run_with(&["--files", "x=docs/*.pdf"]).refused("`docs/*.pdf` matches no file");
}

#[test]
fn each_file_that_cant_be_read_is_named_before_any_request() {
    let test = echo()
        .file("in/a.pdf", &pdf(&[&page("One"), &page("Two")])[..450])
        .file("in/b.docx", "PK")
        .file("in/c.png", &png(9, 9)[..40]);
    let test = test.file("in/d.txt", b"caf\xe9").file("in/e.pdf", pdf(&[""])).file("in/fine.txt", "Fine");
    let ran = ["a.pdf", "b.docx", "c.png", "d.txt", "e.pdf"]
        .iter()
        .fold(test.run_with(&["--files", "x=in"]), |ran, it| ran.stderr_has(it));
    ran.refused("5 files can't be read");
    assert_eq!(test.request_count(), 0);
}

#[test]
fn a_pdf_and_a_docx_give_their_text() {
    let words = "BT /F 10 Tf 10 25 Td [(Caf\\351) -300 (t) 20 (otal)] TJ 100 0 Td (5) Tj -100 -12 Td (Next) Tj ET";
    let body = "<p><pPr><pStyle val='T1'/><tabs><tab/></tabs></pPr><r><t>Terms</t></r></p>\
        <p><r><t>Pay </t></r><del><r><t>never</t></r></del><ins><r><t>now</t></r></ins></p>\
        <p><r><rPr><strike/></rPr><t>5</t></r><r><t>4</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>2</t></r>\
        <r><checkBox><checked/></checkBox></r><r><rPr><vanish/></rPr><t>hidden</t></r></p>\
        <tbl><tr><tc><tcPr><gridSpan val='2'/></tcPr><p><r><t>a</t></r></p></tc><tc><p><r><t>b</t></r></p></tc></tr></tbl>";
    let docx = zipped(&[
        ("word/document.xml", &format!("<document><body>{body}</body></document>")),
        ("word/styles.xml", "<styles><style styleId='T1'><name val='heading 2'/></style></styles>"),
    ]);
    let test = echo().file("in/a.pdf", pdf(&[words, "", &page("End")])).file("in/b.docx", docx);
    let expected = [
        json!({"path": "in/a.pdf", "text": "Café total          5\nNext\n\nEnd"}),
        json!({"path": "in/b.docx", "text": "## Terms\n\nPay now\n\n~~5~~4^2☒\n\n| a |  | b |\n| --- | --- | --- |"}),
    ];
    assert_eq!(items(&test, &["--files", "x=in/*"]), expected);
}

#[test]
fn a_table_that_is_drawn_by_column_keeps_its_rows_and_its_empty_cells() {
    let cells = [(10, 28, "Rent"), (10, 16, "Refund"), (60, 28, "12"), (110, 16, "3")];
    let drawn: String = cells.iter().map(|(x, y, text)| format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET ")).collect();
    let test = echo().file("no extension", pdf(&[&drawn]));
    assert_eq!(items(&test, &["--files", "x=no*"])[0]["text"], "Rent      12\nRefund              3");
}

#[test]
fn a_lone_cell_keeps_its_column_and_a_wrapped_one_its_order() {
    let cells = [
        (10, 34, "Day"),
        (60, 34, "Text"),
        (110, 34, "Sum"),
        (10, 18, "2"),
        (60, 26, "Rent of"),
        (60, 18, "May"),
        (110, 10, "7"),
    ];
    let drawn: String = cells.iter().map(|(x, y, text)| format!("BT /F 6 Tf {x} {y} Td ({text}) Tj ET ")).collect();
    let lines = ["Day       Text      Sum", "          Rent of", "2         May", "                    7"];
    assert_eq!(items(&echo().file("a.pdf", pdf(&[&drawn])), &["--files", "x=a.pdf"])[0]["text"], lines.join("\n"));
}

#[test]
fn a_docx_says_what_its_fonts_styles_and_equations_show() {
    let run = |text: &str| format!("<r><t>{text}</t></r>");
    let fraction = |above, below| format!("<f><num>{}</num><den>{}</den></f>", run(above), run(below));
    let root = format!("<rad><deg>{}</deg><e>{}</e></rad>", run("3"), run("8"));
    let absolute = format!("<d><dPr><begChr val='|'/><endChr val='|'/></dPr><e>{}</e></d>", run("x-1"));
    let paragraphs = [
        run("5 ")
            + "<r><rPr><rFonts ascii='Symbol'/></rPr><t>m</t></r>"
            + &run("g")
            + "<r><sym font='Symbol' char='F0A3'/></r>",
        format!("<oMath>{}{}{}{root}{absolute}</oMath>", run("2"), fraction("1", "2"), fraction("a+b", "2c")),
        run("Shown") + "<r><rPr><rStyle val='Note'/></rPr><t>, and not</t></r>",
    ];
    let styles = "<styles><style styleId='Hidden'><rPr><vanish/></rPr></style>\
                  <style styleId='Note'><basedOn val='Hidden'/></style></styles>";
    let body = format!("<document><body><p>{}</p></body></document>", paragraphs.join("</p><p>"));
    let test = echo().file("a.docx", zipped(&[("word/document.xml", &body), ("word/styles.xml", styles)]));
    assert_eq!(items(&test, &["--files", "x=a.docx"])[0]["text"], "5 μg≤\n\n2 1/2 (a+b)/(2c) root(3, 8)|x-1|\n\nShown");
}

#[test]
fn images_and_scanned_pages_go_with_their_own_step_also_after_a_resume() {
    let test = Test::phases([fanout("a", json!("{args.x}"), "{item}")])
        .agent("a#1", [Reply::status(400), Reply::submit(json!({}))]);
    let test =
        test.file("in/a.png", png(4000, 10)).file("in/b.pdf", pdf(&[&page("Cover"), DRAWING])).file("in/c.txt", "Text");
    test.run_with(&["--files", "x=in"]).status(3);
    std::fs::remove_dir_all(test.path("in")).unwrap();
    test.resume(&["--retry-dropped"]).status(0);
    let sent = ["a#0", "a#1", "a#2"].map(|agent| images(&test.requests(agent).pop().unwrap()));
    assert_eq!(sent, [vec![(2000, 5)], vec![(1600, 80)], vec![]]);
    assert_has(&test.prompt("a#1"), "Cover\\n\\n[attached image ");
}

#[test]
fn a_changed_image_is_not_reused_and_a_blind_model_gets_none() {
    let test =
        Test::phases([fanout("a", json!("{args.x}"), "{item}")]).file("a.png", png(2, 2)).file("b.png", png(3, 3));
    test.run_with(&["--files", "x=*.png"]).status(0);
    let test = test.file("b.png", png(4, 4));
    test.take_asked();
    test.run_with(&["--files", "x=*.png", "--reuse", "last"]).status(0);
    assert_eq!(test.take_asked(), ["a#1"]);
    test.ultra(&["run", "spec.json", "--files", "x=*.png", "--model", "local"]).refused("reads only text");

    // Such a refusal has a tool's image left out, but a step without its input would only guess.
    test.script("a", [Reply::error(400, json!({"message": "image input is not supported"}))]);
    test.run_with(&["--files", "x=a.png"]).status(3);
    assert_eq!(test.take_asked(), ["a#0"]);
}

#[test]
fn pieces_break_at_headings_and_say_where_they_are() {
    let sentence = "This is one sentence of the text. ";
    let notes = format!("# One\n\nShort.\n\n# Two\n\n{}\n\n{}\n", sentence.repeat(2), sentence.repeat(4));
    let test = echo()
        .file("in/a.md", notes)
        .file("in/b.pdf", pdf(&[&page("First."), &page("Second."), "", &page(&sentence.repeat(2))]));
    let pieces = items(&test, &["--files", "x=in", "--chunk", "22"]);
    let places: Vec<Value> = pieces.iter().map(|it| json!([it["part"], it.get("lines").or(it.get("pages"))])).collect();
    assert_eq!(Value::from(places), json!([[1, "1 to 3"], [2, "5 to 7"], [3, "9"], [4, "9"], [1, "1 to 2"], [2, "4"]]));
    assert_eq!(pieces[2]["text"], sentence.repeat(2).trim());
    assert_eq!(pieces[5]["path"], "in/b.pdf");
}

#[test]
fn a_pdf_that_unpacks_past_the_limit_is_refused() {
    // After a full flush, a block of zeros can simply be repeated.
    let mut packer = flate2::Compress::new(flate2::Compression::fast(), false);
    let mut block = Vec::with_capacity(1 << 20);
    packer.compress_vec(&vec![0; 1 << 20], &mut block, flate2::FlushCompress::Full).unwrap();
    let mut file = b"%PDF-1.5\nstream\n\x78\x01".to_vec();
    file.extend(block.repeat(513));
    echo().file("a.pdf", file).run_with(&["--files", "x=a.pdf"]).refused("unpacks to more than the limit of 512 MiB");
}

#[test]
fn a_page_that_is_packed_as_text_is_read_or_named_as_damaged() {
    let page = r#"GQ@gq!7_$8<$3h`+>GVo<+[7-0H`)(+B2ko-rakk+D,1r+DGm>2)$^5+B3(u79&*V$B5~>"#;
    let damaged = format!("{}!!!!!{}", &page[..45], &page[50..]);
    let test = echo().file("a.pdf", pdf(&[page])).file("b.pdf", pdf(&[page, &damaged]));
    test.run_with(&["--dry-run", "--files", "x=a.pdf"]).at("/return/0/text", json!("The fee is 500"));
    test.run_with(&["--dry-run", "--files", "x=b.pdf"]).refused("its page 2 is damaged");
}
