/* Baseline (a): step through rows with SQLite's own library, fetch each value, and do no more.
 *
 *     step_rows FILE KINDS QUERY [KINDS QUERY]...
 *
 * KINDS has a letter for each of the query's columns: integer, real or text.
 */
#include <sqlite3.h>
#include <stdio.h>

int main(int argc, char **argv) {
    sqlite3 *db;
    unsigned long long rows = 0, sum = 0;
    if (sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL)) goto fail;
    for (int arg = 2; arg + 1 < argc; arg += 2) {
        const char *kinds = argv[arg];
        sqlite3_stmt *query;
        if (sqlite3_prepare_v2(db, argv[arg + 1], -1, &query, NULL)) goto fail;
        for (; sqlite3_step(query) == SQLITE_ROW; rows++) {
            for (int column = 0; kinds[column]; column++) {
                if (kinds[column] == 'i') {
                    sum += sqlite3_column_int64(query, column);
                } else if (kinds[column] == 'r') {
                    sum += sqlite3_column_double(query, column) != 0;
                } else if (sqlite3_column_blob(query, column)) { /* Unlike _text, never a copy. */
                    sum += sqlite3_column_bytes(query, column);
                }
            }
        }
        if (sqlite3_finalize(query)) goto fail;
    }
    printf("%llu rows, checksum %llu\n", rows, sum);
    return 0;
fail:
    fprintf(stderr, "%s\n", sqlite3_errmsg(db));
    return 1;
}
