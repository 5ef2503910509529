"""Small Office files, made with the libraries that write them."""

import io


def saved(file):
    file.save(buffer := io.BytesIO())
    return buffer.getvalue()


def word(*paragraphs):
    import docx

    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def workbook(rows, title="Prices"):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(row)
    return book
