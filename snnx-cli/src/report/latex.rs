//! The summary as LaTeX tables.

use super::tables::Table;

pub fn tables(tables: &[Table]) -> String {
    let line = |cells: &Vec<String>| {
        Vec::from_iter(cells.iter().map(|cell| format!("{{{}}}", escape(cell)))).join(" & ") + " \\\\\n"
    };
    let table = |Table { title, lines, settings, .. }: &Table| {
        let columns = "l".repeat(*settings) + &"r".repeat(lines[0].len() - settings);
        let body = String::from_iter(lines[1..].iter().map(line));
        format!(
            "\n% {title}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n",
            line(&lines[0])
        )
    };
    String::from("% Needs \\usepackage{booktabs}.\n") + &String::from_iter(tables.iter().map(table))
}

/// Text stays text. Each cell is also in braces, so that none can continue the `\\` before it.
fn escape(text: &str) -> String {
    let letter = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '"' => "\\texttt{\\char34}".into(),
        '±' => "$\\pm$".into(),
        // These would join the next into a ligature.
        '-' | '`' | '\'' | '!' | '?' => format!("{letter}{{}}"),
        _ if letter.is_control() => " ".into(),
        _ => letter.into(),
    };
    text.chars().map(letter).collect()
}
