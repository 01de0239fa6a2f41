// How an evidence report looks. What it says is in report_pdf.py.

#let report = json(bytes(sys.inputs.document))
#let families = json(bytes(sys.inputs.families))
#let muted = rgb("#555b66")
#let rule = 0.4pt + rgb("#d0d5dd")

#set document(title: report.title)
#set text(font: families, size: 9pt, lang: "en", region: "GB", overhang: false)
#set par(leading: 0.6em, spacing: 1em)
#set list(spacing: 0.8em)
#set table(stroke: (x: none, y: rule), inset: (left: 0pt, right: 8pt, y: 4.5pt))
#set table.cell(breakable: false)
#set page(paper: "a4", margin: (x: 20mm, top: 18mm, bottom: 20mm), footer: context {
  set text(7.5pt, muted)
  [#report.footer #h(1fr) Page #counter(page).display("1 of 1", both: true)]
})
#show title: set text(17pt)
#show title: set block(below: 14pt)
#show heading.where(level: 1): set text(11.5pt)
#show heading.where(level: 2): set text(9.5pt)
#show heading: set block(above: 1.7em, below: 0.8em)

// With its spaces in its own font, a right-to-left phrase is one run, which readers can search.
#show regex("\p{Arabic}[\p{Arabic}\p{M} ]*\p{Arabic}"): set text(font: ("Noto Sans Arabic", ..families))
#show regex("\p{Hebrew}[\p{Hebrew}\p{M} ]*\p{Hebrew}"): set text(font: ("Noto Sans Hebrew", ..families))

// A word that is wider than its column may break anywhere, or it would run off the page.
#let fitted(words) = layout(room => {
  show regex("\S{20,}"): word => context {
    if measure(word).width <= room.width { return word }
    word.text.clusters().chunks(6).map(chunk => box(chunk.join())).join()
  }
  words
})

#let cell(lines) = {
  fitted(lines.value)
  if lines.note != "" { block(above: 0.7em, text(8pt, muted, fitted(lines.note))) }
}

#let picture(shown) = {
  block(width: 100%, height: shown.height * 1mm, fill: rgb("#f2f4f7"), align(center + horizon, {
    if shown.svg == none { pad(x: 8mm, text(muted, shown.absent)) } else {
      image(bytes(shown.svg), width: 100%, height: 100%, fit: "contain", alt: shown.caption)
    }
  }))
  block(above: 0.6em, text(8pt, muted, shown.caption))
}

#let draw = (
  heading: heading,
  subheading: heading.with(level: 2),
  lead: words => block(below: 14pt, text(11pt, fitted(words))),
  text: fitted,
  warning: words => block(
    width: 100%, inset: 7pt, spacing: 0.7em, fill: rgb("#fff6e0"),
    stroke: (left: 2pt + rgb("#b76e00")), fitted[*Warning:* #words],
  ),
  bullets: items => list(..items),
  facts: rows => table(
    columns: (36mm, 1fr),
    ..rows.map(row => (text(muted, row.label), cell(row))).flatten(),
  ),
  listing: ((headings, rows)) => table(
    columns: (1fr, 66mm),
    table.header(..headings.map(words => text(muted, words))),
    ..rows.flatten().map(cell),
  ),
  pictures: ((pair, key)) => block(breakable: false, {
    grid(columns: (1fr, 1fr), gutter: 4mm, ..pair.map(picture))
    block(above: 0.8em, text(8pt, muted, key))
  }),
)

#title()
#for (kind, content) in report.blocks { draw.at(kind)(content) }
