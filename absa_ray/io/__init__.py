"""Files and folders: storage, locks, atomic writes, and the table and workbook writers."""
