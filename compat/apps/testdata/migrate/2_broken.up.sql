SELECT 1;
SELECT missing FROM notes;
