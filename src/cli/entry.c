/* The pagewood program. The Python package has an entry of its own to the same commands. */
#include "cli.h"

int main(int argc, char **argv)
{
    restart_with_own_settings(argv);
    return cli_main(argc, argv, (cli_files){pgw_ingest, pgw_append}, NULL);
}
