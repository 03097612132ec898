// Draws the rows and the transcripts. All of their text goes in as text, never as markup.

const PAGE_ROWS = 100;
const { tables, transcripts } = JSON.parse(document.getElementById("data").textContent);
const byAgent = new Map(transcripts.map((transcript) => [transcript.agent, transcript]));
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, content, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(content);
  return made;
}

function transcriptButton(text, { heading, entries }) {
  const onclick = () => {
    const dialog = document.querySelector("dialog");
    dialog.querySelector("h3").textContent = heading;
    const parts = entries.flatMap(([title, said]) => [element("h4", title), element("pre", said)]);
    dialog.querySelector("div").replaceChildren(...parts);
    dialog.showModal();
  };
  return element("button", text, { type: "button", title: "Show the transcript", onclick });
}

function compare(one, other) {
  const difference = one === "" || other === "" ? Number.NaN : one - other;
  return Number.isNaN(difference) ? collator.compare(one, other) : difference;
}

function drawRow({ number, step, cells }, { name, results }) {
  const transcript = byAgent.get(`${name}#${step}`);
  const row = element("tr", element("td", transcript ? transcriptButton(number, transcript) : number));
  const status = cells.length - 2;
  for (const [column, text] of cells.entries()) {
    const cell = row.appendChild(element("td", text));
    cell.classList.toggle("long", text.length > 24);
    cell.classList.toggle("result", column >= status - results && column < status);
    cell.classList.toggle("bad", column >= status && cells[status] === "dropped");
  }
  return row;
}

function drawTable(table) {
  const section = document.getElementById("table").content.cloneNode(true);
  const parts = ["input", "select", "[role=status]", "thead tr", "tbody"];
  const [search, status, counter, head, body] = parts.map((selector) => section.querySelector(selector));
  const [previous, next] = section.querySelectorAll("button");
  const rows = table.rows.map((row) => ({ ...row, text: row.cells.join("\n").toLowerCase() }));

  const show = (start) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const hasStatus = (row) => !status.value || row.cells.at(-2) === status.value;
    const found = rows.filter((row) => hasStatus(row) && words.every((word) => row.text.includes(word)));
    const end = Math.min(start + PAGE_ROWS, found.length);
    body.replaceChildren(...found.slice(start, end).map((row) => drawRow(row, table)));
    body.closest(".rows").scrollTop = 0;
    counter.textContent = found.length ? `${start + 1} to ${end} of ${found.length}` : "No row matches";
    Object.assign(previous, { disabled: start === 0, onclick: () => show(start - PAGE_ROWS) });
    Object.assign(next, { disabled: end === found.length, onclick: () => show(end) });
  };
  for (const [index, name] of ["row", ...table.columns].entries()) {
    const cell = (row) => (index ? row.cells[index - 1] : row.number);
    const onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      rows.sort((one, other) => sign * compare(cell(one), cell(other)));
      show(0);
    };
    const heading = head.appendChild(element("th", element("button", name, { type: "button", onclick })));
  }
  search.oninput = () => show(0);
  status.onchange = () => show(0);
  status.value = rows.filter((row) => row.cells.at(-2) === "not run").length > rows.length / 2 ? "ok" : "";
  section.querySelector("h2").textContent = `Rows of ${table.name}`;
  show(0);
  return section;
}

document.getElementById("tables").append(...tables.map(drawTable));
document.getElementById("agents").append(...transcripts.map((it) => transcriptButton(it.agent, it)));
