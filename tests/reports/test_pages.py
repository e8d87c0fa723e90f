"""The pages, in headless Chromium."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import cladeweave as cw
from evidence_support import CHIMERA_CALL, CLEAN_EVIDENCE, add_example_flags
from support import (
    AWKWARD_NAMES,
    generate_dna,
    mutate_sequence,
    read_fasta,
    read_table,
    require_resource,
    run_command,
    write_file,
)

NEW_TIP_COLOURS = ([0, 114, 178], [213, 94, 0])
NEW_TIP_COUNT = 100 + len(AWKWARD_NAMES)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require_resource(executable, "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_report(browser):
    """Opens a result's page. The test fails if the page logs anything, opens a dialog or requests another file."""
    page = browser.new_page(viewport={"width": 1400, "height": 800}, offline=True)
    errors = []
    requested_urls = []

    def dismiss_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("console", lambda message: errors.append(message.text))
    page.on("dialog", dismiss_dialog)
    page.on("request", lambda request: requested_urls.append(request.url))

    def open_page(directory):
        page.goto((directory / "report.html").as_uri())
        return page

    yield open_page
    page.close()
    assert errors == []
    assert len([url for url in requested_urls if not url.startswith("data:")]) == 1


@pytest.fixture(scope="module")
def large_update(tmp_path_factory):
    """The result of updating a tree to 6,008 tips, with a random sequence and special characters in the queries."""
    directory = tmp_path_factory.mktemp("large")
    data_directory = directory / "data"
    rng = np.random.default_rng(0)
    run_command("simulate", "--tips", 6000, "--queries", 100, "--sites", 400, "--out", data_directory)
    inputs = ["--tree", data_directory / "tree.nwk", "--taxonomy", data_directory / "taxonomy.tsv"]
    run_command("build", "--sequences", data_directory / "aligned", *inputs, "--out", directory / "reference")
    queries = read_fasta(data_directory / "queries.fasta")
    for name, sequence in zip(AWKWARD_NAMES, list(queries.values()), strict=False):
        queries[name] = mutate_sequence(sequence, 0.01, rng)
    queries["random"] = generate_dna(300, rng)
    inputs = ["--reference", directory / "reference", "--queries", write_file(directory / "queries.fasta", queries)]
    run_command("update", *inputs, "--out", directory / "update")
    return directory / "update"


@pytest.fixture(scope="module")
def flagged_result(reference_directory, data_directory):
    """The result of a small update, with example flags and evidence."""
    result = cw.update_tree(reference_directory, data_directory / "queries.fasta")
    return replace(result, calls=add_example_flags(result.calls))


def get_column_texts(page, column_number):
    return page.locator(f"#calls tbody td:nth-child({column_number})").all_inner_texts()


def get_selected_point(page):
    return page.evaluate("view.getPoint(view.selectedNode)")


def get_selected_label(page):
    return page.evaluate("layout.labels[view.selectedNode]")


def count_rows(page):
    return page.evaluate("layout.rowNodes.length")


def test_table_sorts_by_confidence(open_report, large_update):
    page = open_report(large_update)
    for is_descending in (False, True):
        page.get_by_role("button", name="Confidence").click()
        confidences = [float(text) for text in get_column_texts(page, 4) if text]
        assert confidences == sorted(confidences, reverse=is_descending)
        assert confidences[0] != confidences[-1]


def test_table_filters_by_category_and_text(open_report, large_update):
    page = open_report(large_update)
    assert set(AWKWARD_NAMES) < set(get_column_texts(page, 1))

    page.get_by_role("button", name="Rejected (1)").click()
    assert get_column_texts(page, 1) == ["random"]
    assert "no match" in get_column_texts(page, 2)[0]

    page.get_by_role("button", name="Novel genus").click()
    calls = read_table(large_update / "calls.tsv")
    expected_ids = [
        call["id"].removeprefix("'") for call in calls if call["novel_rank"] in ("order", "family", "genus")
    ]
    assert get_column_texts(page, 1) == expected_ids != []

    page.get_by_role("button", name="All (").click()
    page.get_by_label("Filter the calls").fill("zoë")
    assert get_column_texts(page, 1) == ["Zoë"]


def test_selecting_a_row_zooms_to_its_marked_tip(open_report, large_update):
    page = open_report(large_update)
    assert page.evaluate("view.rowHeight") < 1
    page.locator("#calls tbody tr", has_text="<script>").click()
    expect(page.locator("#detail")).to_contain_text("<script>alert(1)</script>: ")
    assert get_selected_label(page) == "<script>alert(1)</script>"
    assert page.evaluate("view.rowHeight") >= 12
    read_pixel = "({x, y}) => [...view.painter.context.getImageData(x, y, 1, 1).data]"
    assert page.evaluate(read_pixel, get_selected_point(page))[:3] in NEW_TIP_COLOURS


def test_clades_collapse_and_a_search_expands_them(open_report, large_update):
    page = open_report(large_update)
    page.get_by_role("button", name="Collapse old clades").click()
    assert count_rows(page) < 1000
    assert page.evaluate("layout.rowNodes.filter((node) => layout.callByNode.has(node)).length") == NEW_TIP_COUNT

    hidden_label = page.evaluate("layout.labels[layout.cladeEnds[layout.isCollapsed.indexOf(1)] - 1]")
    page.get_by_label("Find a tip or taxon").fill(hidden_label.replace("_", " "))
    expect(page.locator("#search-status")).to_contain_text("1 of")
    assert get_selected_label(page) == hidden_label
    assert page.evaluate("layout.rowNodes.includes(view.selectedNode)")

    expanded_row_count = count_rows(page)
    page.evaluate("view.zoomToNode(layout.parents[view.selectedNode])")
    page.locator("#tree").click(position=get_selected_point(page))
    assert count_rows(page) < expanded_row_count
    page.get_by_role("button", name="Whole tree").click()
    assert count_rows(page) == 6008


def test_flagged_filter_omits_routine_flags(open_report, flagged_result, tmp_path):
    cw.save_update(flagged_result, tmp_path)
    page = open_report(tmp_path)
    page.get_by_role("button", name="Flagged (2)").click()
    assert get_column_texts(page, 1) == [flagged_result.calls[0].id, CHIMERA_CALL.id]

    page.locator("#calls tbody tr").first.click()
    conflict_sentence, clipping_sentence = page.locator("#detail .flag").all_inner_texts()
    assert conflict_sentence.endswith("rbcL gives the genus Pteris; atpB is nearest to Salix_alba.")
    assert clipping_sentence.endswith(": 33 bases before rbcL and 21 after it.")
    assert page.locator("#detail .markers td:first-child").all_inner_texts() == ["rbcL", "atpB"]


def test_rejected_chimera_shows_both_parents(open_report, flagged_result, tmp_path):
    cw.save_update(flagged_result, tmp_path)
    page = open_report(tmp_path)
    page.locator("#calls tbody tr.rejected").click()
    expect(page.locator("#detail .flag")).to_contain_text("Pteris_vittata for the first 200 bases, and <b>Asplenium")
    expect(page.locator("#detail .markers")).to_contain_text("98.3%")

    # The right parent does not cover the first and fifth of six windows, and the breakpoint follows the second.
    left_box, right_box, breakpoint_box = (
        page.locator(f"#detail path.{name}").evaluate("(path) => (({x, width}) => ({x, width}))(path.getBBox())")
        for name in ("left-parent", "right-parent", "breakpoint")
    )
    assert right_box["x"] == pytest.approx(left_box["x"] + left_box["width"] / 6)
    assert breakpoint_box["x"] == pytest.approx(left_box["x"] + left_box["width"] / 3)
    assert page.locator("#detail path.right-parent").get_attribute("d").count("M") == 2


@pytest.mark.parametrize("has_evidence", [True, False])
def test_every_flag_has_a_sentence(open_report, flagged_result, tmp_path, has_evidence):
    flags = ";".join(cw.Flag)
    evidence = (replace(CLEAN_EVIDENCE, flags=flags),) if has_evidence else ()
    calls = [*flagged_result.calls[:-1], replace(CHIMERA_CALL, flags=flags, evidence=evidence)]
    cw.save_update(replace(flagged_result, calls=calls), tmp_path)
    page = open_report(tmp_path)
    page.locator("#calls tbody tr.rejected").click()
    sentences = page.locator("#detail .flag").all_inner_texts()
    assert len(sentences) == len(cw.Flag)
    for sentence in sentences:
        assert len(sentence.split()) > 5
        assert ("rbcL" in sentence) == has_evidence
    assert page.locator("#detail .markers").count() == has_evidence


def test_itol_annotation_marks_every_new_tip(large_update):
    header, rows = (large_update / "itol.txt").read_text().split("\nDATA\n")
    assert header.startswith("DATASET_COLORSTRIP\nSEPARATOR TAB\n")
    tip_names = [row.split("\t")[0] for row in rows.splitlines()]
    assert len(tip_names) == NEW_TIP_COUNT
    assert tip_names[-len(AWKWARD_NAMES) :] == AWKWARD_NAMES


def test_deep_caterpillar_tree_without_lengths_or_taxonomy_is_drawn(open_report, tmp_path, rng):
    newick = "(" * 49_999 + "t0" + "".join(f",t{tip})" for tip in range(1, 50_000)) + ";"
    sequence = generate_dna(200, rng)
    sequences = {f"t{tip}": mutate_sequence(sequence, 0.05, rng) for tip in range(5)}
    inputs = ["--sequences", write_file(tmp_path / "marker.fasta", sequences)]
    run_command("build", *inputs, "--tree", write_file(tmp_path / "tree.nwk", newick), "--out", tmp_path / "reference")
    inputs = ["--reference", tmp_path / "reference", "--queries", write_file(tmp_path / "q.fasta", {"query": sequence})]
    run_command("update", *inputs, "--out", tmp_path / "update")

    page = open_report(tmp_path / "update")
    page.locator("#calls tbody tr").click()
    assert count_rows(page) == 50_001
    assert get_selected_label(page) == "query"


def test_study_page_shows_its_statistics_and_plots(open_report, data_directory, tmp_path):
    inputs = ["--genomes", data_directory / "genomes", "--tree", data_directory / "tree.nwk"]
    stderr = run_command("study", *inputs, "--model", "kmer", "--out", tmp_path).stderr
    page = open_report(tmp_path)
    assert f"geodesic Pearson {page.locator('.statistics b').nth(1).inner_text()}" in stderr
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 500)") == [True] * 10
