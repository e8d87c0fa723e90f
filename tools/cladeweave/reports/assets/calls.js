const PAGE_SIZE = 500;

// Text is added only as text nodes, so no name is ever parsed as HTML.
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createTableRow(cellTag, cells) {
  return createElement("tr", {}, ...cells.map((cell) => createElement(cellTag, {}, cell)));
}

function formatProbability(value) {
  return value === null ? "" : value.toFixed(2);
}

// Each column has a title, the value to sort by, and a text if that differs from the value.
function createColumns(ranks) {
  const getRankIndex = (rank) => (rank ? ranks.indexOf(rank) : null);
  const taxonColumns = [
    { title: "Taxon", getValue: (call) => call.taxon || null },
    { title: "Rank", getValue: (call) => getRankIndex(call.rank), getText: (call) => call.rank },
    { title: "Confidence", getValue: (call) => call.confidence, getText: (call) => formatProbability(call.confidence) },
    { title: "Novel", getValue: (call) => getRankIndex(call.novel_rank), getText: (call) => call.novel_rank },
  ];
  return [
    { title: "Sample", getValue: (call) => call.id },
    ...(ranks.length ? taxonColumns : [{ title: "Nearest", getValue: (call) => call.nearest || null }]),
    {
      title: "Placement",
      getValue: (call) => call.probability,
      getText: (call) => formatProbability(call.probability),
    },
  ];
}

// The table of calls, which can be sorted and filtered.
class CallTable {
  constructor(data, onSelect) {
    this.calls = data.calls;
    this.evidenceFields = data.evidenceFields;
    this.onSelect = onSelect;
    this.columns = createColumns(data.ranks);
    this.categoryFilter = "all";
    this.textFilter = "";
    this.sortColumn = null;
    this.sortDirection = 1;
    this.maxRowCount = PAGE_SIZE;
    this.addHeader();
    this.addFilters({
      all: "All",
      ...(data.ranks.length && { novel: data.novelLabel }),
      flagged: "Flagged",
      rejected: "Rejected",
    });
    this.draw();
  }

  addHeader() {
    this.headerCells = this.columns.map((column) =>
      createElement("th", { onclick: () => this.sortBy(column) }, createElement("button", {}, column.title)),
    );
    document.querySelector("#calls thead").append(createElement("tr", {}, ...this.headerCells));
  }

  addFilters(titleByCategory) {
    for (const [category, title] of Object.entries(titleByCategory)) {
      const count = this.calls.filter((call) => isInCategory(call, category)).length;
      const onclick = () => this.setState({ categoryFilter: category });
      const button = createElement("button", { value: category, onclick }, `${title} (${count})`);
      document.getElementById("categories").append(button);
    }
    document.getElementById("call-filter").oninput = (event) =>
      this.setState({ textFilter: normaliseText(event.target.value) });
    document.getElementById("more").onclick = () => this.setState({ maxRowCount: this.maxRowCount + PAGE_SIZE });
  }

  setState(state) {
    Object.assign(this, state);
    this.draw();
  }

  sortBy(column) {
    this.setState({ sortColumn: column, sortDirection: this.sortColumn === column ? -this.sortDirection : 1 });
    const order = this.sortDirection > 0 ? "ascending" : "descending";
    this.headerCells.forEach((cell, index) =>
      cell.setAttribute("aria-sort", this.columns[index] === column ? order : "none"),
    );
  }

  // Returns the calls that pass the filters, in display order. Empty values sort last in both directions.
  getDisplayedCalls() {
    const containsText = (call) => {
      const text = [call.id, call.lineage, call.nearest, call.reason, call.flags, ...call.remarks].join(" ");
      return normaliseText(text).includes(this.textFilter);
    };
    const calls = this.calls.filter((call) => isInCategory(call, this.categoryFilter) && containsText(call));
    if (!this.sortColumn) return calls;
    const collator = new Intl.Collator("en", { numeric: true });
    return calls.sort((firstCall, secondCall) => {
      const first = this.sortColumn.getValue(firstCall);
      const second = this.sortColumn.getValue(secondCall);
      if (first === null || second === null) return (first === null) - (second === null);
      return this.sortDirection * (typeof first === "string" ? collator.compare(first, second) : first - second);
    });
  }

  draw() {
    const calls = this.getDisplayedCalls();
    const rows = calls.slice(0, this.maxRowCount).map((call) => this.createRow(call));
    document.querySelector("#calls tbody").replaceChildren(...rows);
    document.getElementById("more").hidden = calls.length <= this.maxRowCount;
    for (const button of document.getElementById("categories").children) {
      button.setAttribute("aria-pressed", button.value === this.categoryFilter);
    }
  }

  createRow(call) {
    const texts = this.columns.map((column) => (column.getText ?? column.getValue)(call) ?? "");
    let cells = texts.map((text) => createElement("td", { title: text }, text));
    if (call.is_flagged) {
      cells[0].prepend(createElement("span", { className: "flag-icon", title: splitFlags(call.flags).join(", ") }));
    }
    cells[0].prepend(createElement("span", { className: `mark ${call.category}` }));
    if (call.category === "rejected") {
      cells = [cells[0], createElement("td", { colSpan: texts.length - 1 }, `Rejected: ${call.reason}`)];
    }
    const onclick = () => this.onSelect(call);
    const onkeydown = (event) => {
      if (event.key === "Enter") onclick();
    };
    return createElement("tr", { className: call.category, tabIndex: 0, onclick, onkeydown, call }, ...cells);
  }

  selectCall(call) {
    document.getElementById("detail").replaceChildren(...describeCall(call, this.evidenceFields));
    for (const row of document.querySelectorAll("#calls tbody tr")) {
      row.classList.toggle("selected", row.call === call);
      if (row.call === call) row.scrollIntoView({ block: "nearest" });
    }
  }
}

function isInCategory(call, category) {
  if (category === "flagged") return call.is_flagged;
  return category === "all" || call.category === category;
}

// Returns the elements of the detail panel.
function describeCall(call, evidenceFields) {
  const createParagraph = (...children) => createElement("p", {}, ...children);
  const name = createElement("b", {}, call.id);
  const evidence = describeEvidence(call, evidenceFields);
  if (call.category === "rejected") return [createParagraph(name, ` was rejected: ${call.reason}.`), ...evidence];

  const markers = call.markers.replaceAll(";", ", ");
  const strands = call.strand.replaceAll(";", ", ");
  const nearest = `The nearest sequence is ${call.nearest}, at ${(100 * call.identity).toFixed(1)}% identity. `;
  const placement =
    call.probability === null
      ? "The sample was already a tip, and stays where it was."
      : `Placed without the other samples, it is on its edge with probability ${formatProbability(call.probability)}, ` +
        `and the expected number of wrong splits is ${call.expected_error}.`;
  const notes = [...call.remarks, call.note, call.reason].filter(Boolean);
  return [
    createParagraph(name, `: ${call.bases.toLocaleString("en")} bases of ${markers} (${strands}).`),
    createParagraph(nearest, placement),
    ...notes.map((note) => createParagraph(`Note: ${note}.`)),
    ...evidence,
    Object.keys(call.by_rank).length ? createRankTable(call) : "",
  ];
}

function createRankTable(call) {
  const rows = Object.entries(call.by_rank).map(([rank, { best_taxon, confidence, novelty }]) => {
    const taxon = rank === call.rank ? createElement("b", {}, best_taxon) : best_taxon;
    return createTableRow("td", [rank, taxon, formatProbability(confidence), formatProbability(novelty)]);
  });
  return createElement("table", {}, createTableRow("th", ["Rank", "Best taxon", "Confidence", "Novelty"]), ...rows);
}
