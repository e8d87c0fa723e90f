// Describes a sample's flags and the evidence of its markers, for the detail panel.
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const CHIMERA_PLOT = { width: 560, height: 104, left: 40, right: 548, top: 8, bottom: 84 };

function formatPercentage(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function splitFlags(flags) {
  return flags ? flags.split(";") : [];
}

function describeNearestTip({ marker, identity, nearest }) {
  return `${marker} is ${formatPercentage(identity)} identical to its nearest tip, ${nearest}`;
}

function describeParents({ marker, chimera }) {
  if (!chimera) return marker;
  return (
    `${marker} matches ${chimera.left_parent} for the first ${formatCount(chimera.breakpoint, "base")}, ` +
    `and ${chimera.right_parent} after that`
  );
}

function describeMarkerCall({ marker, rank, taxon, nearest }) {
  return taxon ? `${marker} gives the ${rank} ${taxon}` : `${marker} is nearest to ${nearest}`;
}

function describeClipping({ marker, clipped_before, clipped_after }) {
  return `${formatCount(clipped_before, "base")} before ${marker} and ${clipped_after.toLocaleString("en")} after it`;
}

// Each flag has a title, a summary that needs no evidence, and a clause for each marker that causes the flag.
const FLAG_DESCRIPTIONS = new Map(
  Object.entries({
    chimera: {
      title: "Chimera",
      summary: "The sequence joins parts of two different lineages",
      describeMarker: describeParents,
    },
    marker_conflict: {
      title: "Marker conflict",
      summary: "The markers disagree about the sample's lineage",
      describeMarker: describeMarkerCall,
      listsAllMarkers: true,
    },
    outside_reference: {
      title: "Outside the reference",
      summary: "The sample is too distant to belong to the group that the reference covers",
      describeMarker: describeNearestTip,
    },
    long_branch: {
      title: "Long branch",
      summary: "The sample is unusually distant from every tip, so its position is uncertain",
      describeMarker: describeNearestTip,
    },
    frameshift: {
      title: "Frameshift",
      summary: "A coding marker has a broken reading frame, as in a pseudogene or a read with sequencing errors",
      describeMarker: ({ marker, record }) => `${marker} in the record ${record}`,
    },
    identical_to_tip: {
      title: "Identical to a tip",
      summary: "The compared bases are identical to those of a tip",
      describeMarker: ({ marker, nearest }) => `${marker} equals that of ${nearest}`,
    },
    clipped: {
      title: "Clipped",
      summary: "Bases outside the marker were not used",
      describeMarker: describeClipping,
    },
  }),
);

// Returns one paragraph per flag. `markers` is empty if the report was written without evidence.
function describeFlags(call, markers) {
  return splitFlags(call.flags).map((flag) => {
    const description = FLAG_DESCRIPTIONS.get(flag);
    if (!description) return createElement("p", { className: "flag" }, createElement("b", {}, `${flag}.`));
    const clauses = markers
      .filter((marker) => description.listsAllMarkers || splitFlags(marker.flags).includes(flag))
      .map(description.describeMarker);
    const sentence = clauses.length ? `${description.summary}: ${clauses.join("; ")}.` : `${description.summary}.`;
    return createElement("p", { className: "flag" }, createElement("b", {}, `${description.title}.`), ` ${sentence}`);
  });
}

function describeSpan(marker) {
  const notes = [
    marker.strand === "reverse" && "reverse",
    marker.end < marker.start && "across the origin",
    marker.spliced_bases && `${formatCount(marker.spliced_bases, "base")} spliced`,
    marker.corrected_indels && `${formatCount(marker.corrected_indels, "indel")} corrected`,
  ];
  const span = `${marker.start.toLocaleString("en")}–${marker.end.toLocaleString("en")}`;
  return [span, ...notes.filter(Boolean)].join(", ");
}

function createMarkerTable(markers) {
  const titles = ["Marker", "Bases used", "Nearest", "Identity", "Coverage", "Own call", "Flags"];
  const rows = markers.map((marker) =>
    createTableRow("td", [
      createElement("span", { title: `Record ${marker.record}` }, marker.marker),
      describeSpan(marker),
      marker.nearest,
      formatPercentage(marker.identity),
      formatPercentage(marker.coverage),
      marker.confidence === null ? marker.taxon : `${marker.taxon} (${formatProbability(marker.confidence)})`,
      splitFlags(marker.flags).join(", "),
    ]),
  );
  return createElement("table", { className: "markers" }, createTableRow("th", titles), ...rows);
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Returns the path data of a step line with one step per window. A window whose identity is null is a gap.
function formatStepPath(identities, getX, getY) {
  const commands = identities.map((identity, index) => {
    if (identity === null) return "";
    const command = index === 0 || identities[index - 1] === null ? "M" : "L";
    return `${command}${getX(index / identities.length)},${getY(identity)}H${getX((index + 1) / identities.length)}`;
  });
  return commands.join("");
}

// Returns a figure of the identity to each parent along the sequence.
function createChimeraFigure({ marker, bases, chimera }) {
  const { width, height, left, right, top, bottom } = CHIMERA_PLOT;
  const identities = [...chimera.left_identities, ...chimera.right_identities].filter((identity) => identity !== null);
  const minIdentity = Math.floor(20 * Math.min(0.95, ...identities)) / 20; // a multiple of 5%
  const getX = (fraction) => left + fraction * (right - left);
  const getY = (identity) => top + ((1 - identity) / (1 - minIdentity)) * (bottom - top);
  const createLabel = (x, y, anchor, text) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);
  const breakpointX = getX(chimera.breakpoint / Math.max(bases, 1));
  const caption = `Identity along ${formatCount(bases, "base")} of ${marker}`;
  const plot = createSvgElement(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${caption} to the chimera's two parents` },
    createSvgElement("path", { class: "axis", d: `M${left},${top}V${bottom}H${right}` }),
    createSvgElement("path", { class: "breakpoint", d: `M${breakpointX},${top}V${bottom + 4}` }),
    createSvgElement("path", { class: "left-parent", d: formatStepPath(chimera.left_identities, getX, getY) }),
    createSvgElement("path", { class: "right-parent", d: formatStepPath(chimera.right_identities, getX, getY) }),
    createLabel(left - 5, top + 4, "end", "100%"),
    createLabel(left - 5, bottom + 2, "end", `${Math.round(100 * minIdentity)}%`),
    createLabel(breakpointX, height - 4, "middle", chimera.breakpoint.toLocaleString("en")),
  );
  const legend = createElement(
    "figcaption",
    {},
    `${caption} to `,
    createElement("span", { className: "left-parent" }, chimera.left_parent),
    " and ",
    createElement("span", { className: "right-parent" }, chimera.right_parent),
    ".",
  );
  return createElement("figure", { className: "chimera" }, plot, legend);
}

// Returns the elements that show the flags and evidence of `call`, whose evidence rows have the fields `fieldNames`.
function describeEvidence(call, fieldNames) {
  const markers = call.evidence.map((row) => Object.fromEntries(fieldNames.map((name, index) => [name, row[index]])));
  return [
    ...describeFlags(call, markers),
    ...markers.filter((marker) => marker.chimera).map(createChimeraFigure),
    markers.length ? createMarkerTable(markers) : "",
  ];
}
