"""Recognises a block page by its words: a bot challenge, or a demand to sign in or consent."""

import re

from services.common.text import estimate_tokens, split_sentences
from services.common.text.words import overlap, words
from services.records import Source

_BRIEF_TOKENS, _CONSENT_TOKENS = 100, 550
_CHALLENGE_CHARS = 1500  # a longer text is an article, even if it quotes a challenge
_CHALLENGE = re.compile(
    r"^\W*(?:just a moment|access denied|attention required|403 forbidden|are you a robot"
    r"|robot check|pardon our interruption|安全验证|人机验证|访问验证|环境异常)\W*(?:cloudflare)?$"
    r"|(?:verify|verifying|confirm|prove|make sure|let us know) (?:that )?you(?: a|['’])re "
    r"(?:a human|human|not a (?:ro)?bot)|checking (?:your browser before|if the site connection)"
    r"|enable (?:javascript and cookies to continue|js and disable any ad)"
    r"|unusual (?:traffic|activity) from your|complete the security check|incapsula incident"
    r"|cloudflare ray id|you don['’]t have permission to access|access to this page has been denied"
    r"|请(?:先)?完成(?:下方|下列|以下)?(?:安全|人机)?验证"
    r"|拖动(?:下方)?滑块|完成验证后|您的访问(?:过于频繁|异常)",
    re.IGNORECASE | re.MULTILINE,
)
_SIGN_IN = re.compile(
    r"\b(?:sign|log) ?(?:in|up)\b|\bsubscribe\b|create an? (?:free )?account|\bwe use cookies"
    r"|accept (?:all )?cookies|登录后|请先?登录|注册后|订阅后|开通会员|打开\s?app",
    re.IGNORECASE,
)
_TO_READ_ON = re.compile(
    r"to (?:continue|read|keep reading|view|see|unlock)|cookies|查看|阅读|继续", re.IGNORECASE
)


def is_challenge(text: str) -> bool:
    """Tell whether the text is a challenge or a refusal in the place of a page."""
    return len(text) < _CHALLENGE_CHARS and bool(_CHALLENGE.search(text))


def is_brief(text: str) -> bool:
    """Tell whether the text is no more than a few sentences, in any script."""
    return estimate_tokens(text) < _BRIEF_TOKENS


def asks_to_sign_in(text: str) -> bool:
    """Tell whether a brief text says nothing but to sign in, subscribe or consent to read on."""
    if not (is_brief(text) and _TO_READ_ON.search(text)):
        return False
    return all(_SIGN_IN.search(sentence) for sentence in split_sentences(text.strip()))


def is_block_page(text: str, source: Source, question: str) -> bool:
    """Tell whether this text came in the place of a search result's page."""
    if asks_to_sign_in(text):
        return True
    # In any language, a block page is short, and unlike what the search engine saw at its address.
    shown = set(words(source.snippet))
    if estimate_tokens(text) >= _CONSENT_TOKENS or len(shown) < 4:
        return False
    # A page that has changed since it was indexed is still about the question.
    found, asked = words(text), set(words(question))
    return overlap(shown, found) < 1 / 5 and bool(asked) and overlap(asked, found) < 1 / 4


def without_block_page(source: Source, question: str) -> Source:
    """Drop the provider's text if it is a block page's, so that the page itself can be tried."""
    source = without_challenge(source, question)
    if source.content and is_web_page(source) and is_block_page(source.content, source, question):
        return source.replace(content="")
    return source


def without_challenge(source: Source, question: str) -> Source:
    """Drop a bot challenge's text, except for someone who asks about such a message."""
    texts = {"content": source.content, "snippet": source.snippet}
    dropped = {name: "" for name, text in texts.items() if is_challenge(text) or text.isspace()}
    if not dropped or _is_document(source) or is_challenge(question):
        return source
    return source.replace(**dropped)


def is_web_page(source: Source) -> bool:
    """Tell a page from a user's document, and from a direct answer, which is all in its snippet."""
    is_direct_answer = source.content and source.content == source.snippet
    return not (is_direct_answer or _is_document(source))


def _is_document(source: Source) -> bool:
    return not source.url.lower().startswith(("http://", "https://"))
