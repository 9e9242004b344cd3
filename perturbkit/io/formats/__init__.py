"""The built-in formats. They come in through the reader hook, as a third party's do."""

from perturbkit.registry import hookimpl


@hookimpl
def perturbkit_readers() -> dict[str, type]:
    from perturbkit.io.formats.anndata import AnnData
    from perturbkit.io.formats.biom import BiomHdf5, BiomJson
    from perturbkit.io.formats.folder import Folder
    from perturbkit.io.formats.kraken import Bracken, CombinedKraken, Kraken
    from perturbkit.io.formats.long import Long
    from perturbkit.io.formats.metaphlan import BareProfile, MetaPhlAn
    from perturbkit.io.formats.mothur import MothurShared, MothurSummary
    from perturbkit.io.formats.plain import Plain, Ranked
    from perturbkit.io.formats.r_objects import RObjects

    # In the order in which they are asked: first those that need no rows and columns parsed.
    return {
        "folder": Folder,
        "biom-json": BiomJson,
        "biom-hdf5": BiomHdf5,
        "anndata": AnnData,
        "r": RObjects,
        "kraken": Kraken,
        "kraken-combined": CombinedKraken,
        "mpa-style": BareProfile,
        "bracken": Bracken,
        "metaphlan": MetaPhlAn,
        "mothur-shared": MothurShared,
        "mothur-summary": MothurSummary,
        "long": Long,
        "ranked": Ranked,
        "table": Plain,
    }
