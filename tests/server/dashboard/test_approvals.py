import pytest

from offhook.calls.tasks import Book


@pytest.mark.parametrize(("answer", "status"), [("yes", "cancelled"), ("no", "mandate_required")])
async def test_the_operator_answers_a_question_with_its_terms_in_view(scene, answer, status):
    operator = await scene.visitor(scene.platform)
    calling, question = await scene.ask_to_cancel()

    page = await operator.get("/dashboard/approvals")
    assert question.terms.text in page.text and not calling.done()
    await operator.submit("/dashboard/approvals", question=page.field("question"), answer=answer)

    assert (await calling).outcomes[-1].status == status


async def test_a_delegation_is_revoked(scene):
    report = await scene.call(Book("check-up"))
    operator = await scene.visitor(scene.platform)

    delegation = (await operator.get("/dashboard/approvals")).field("revoke")
    await operator.submit("/dashboard/approvals", revoke=delegation)

    assert await scene.platform.caller.platform.authority.is_revoked(report.id)
