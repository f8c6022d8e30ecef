"""One file for each format of a hierarchy, with its reader beside its writer."""
