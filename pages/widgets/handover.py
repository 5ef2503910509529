"""What the report and the Dify page share: the live export, and the handover of a run."""

from functools import partial

import streamlit as st

from pages.widgets import language, reporting_errors, say, select, show_message, t
from pages.widgets.links import listening_at, shared_addresses
from services.demo.script import Demo
from services.dify.export import Export
from services.dify.handover import exportable_variants, find_handover
from services.dify.packing import pack_zip
from services.runtime import Runtime
from services.validation.findings.analysis import Findings


def live_export(runtime: Runtime) -> Export:
    from_docker = f"http://host.docker.internal:{listening_at()[1]}"
    address = next(iter(shared_addresses()), from_docker)
    settings = runtime.settings.model_copy(update={"public_url": address})
    return Export(settings, runtime.prompts.live(), Demo(runtime.db).script(), language=language())


def show_handover(runtime: Runtime, findings: Findings) -> None:
    """Offer "Export to Dify", and say how far each chatflow is what the run measured."""
    run = findings.run
    usable = sorted(exportable_variants(run), key=lambda index: index != findings.leader.index)
    titles = {str(index + 1): say(run.setup.variants[index].label) for index in usable}
    with reporting_errors():
        variant = select(t("Variant"), titles, f"handover_{run.id}") if titles else ""
        handover = find_handover(runtime, live_export(runtime), run.id, variant)
        show_message(say(handover.score), "quiet")
        if handover.summary.variant.draft:
            text = t(
                "This variant is an unpublished draft. Publish it under Prompts first: a chatflow "
                "that lets Footnote answer uses the live prompts."
            )
            show_message(text, "warning")
        for name, verdict in zip(handover.differences, handover.verdicts, strict=True):
            show_message(say(verdict), "warning" if handover.differences[name] else "quiet")
        with st.expander(t("What each file lacks against this run")):
            heads = t("Lacking"), t("In"), t("Answers concerned")
            st.table([dict(zip(heads, map(say, row), strict=True)) for row in handover.gaps])
        st.download_button(
            t("Export to Dify"),
            partial(pack_zip, handover),
            f"footnote-run-{run.id}-variant-{variant}.zip",
            "application/zip",
            key=f"export_{run.id}_{variant}",
            icon=":material/download:",
            type="primary",
            on_click="ignore",
        )
        st.caption(t("The chatflows, the questions with their scores, and a one-page guide."))
