// When the person at this browser changes, no tab may go on showing the earlier one's pages.
function followOtherTabs(person, hasLeft) {
  const startAfresh = () => {
    document.body.style.visibility = 'hidden'
    location.reload()
  }
  const earlier = window.footnotePerson
  window.footnotePerson = person
  window.footnoteTabs ??= new BroadcastChannel('footnote')
  window.footnoteTabs.onmessage = event => event.data === window.footnotePerson && startAfresh()
  if (!earlier || earlier === person) return
  window.footnoteTabs.postMessage(earlier)
  if (hasLeft) startAfresh() // the browser itself still holds what was typed and not sent
}
