# Writes the files in this folder: Rscript make.R. The classes have the slots that are read of
# phyloseq's and Bioconductor's, so that neither package is needed.
counts <- matrix(c(1L, 0L, 3L, 4L, 5L, 0L, 7L, 8L, 9L, 2L, 0L, 6L), 3, 4,
                 dimnames = list(paste0("OTU", 1:3), c("a", "b", "c", "d")))
people <- data.frame(
  grade = factor(c("low", "high", NA, "mid"), c("low", "mid", "high"), ordered = TRUE),
  age = c(30L, NA, 41L, 52L),
  day = as.Date(c("2020-01-01", NA, "2020-03-01", "2021-01-01")),
  row.names = colnames(counts))
taxa <- matrix(c(rep("Bacteria", 3), "P1", "P1", "P2", "G1", "G1", NA), 3,
               dimnames = list(rownames(counts), c("Kingdom", "Phylum", "Genus")))
sparse <- Matrix::Matrix(counts, sparse = TRUE)

saveRDS(counts, "matrix.rds", version = 2, compress = "bzip2")
saveRDS(sparse, "sparse.rds", compress = "xz")
saveRDS(taxa, "taxa.rds")
saveRDS(setNames(as.data.frame(as.table(counts)), c("OTU", "Sample", "Abundance")), "long.rds")
frame <- as.data.frame(t(counts))
helper <- function(x) x + 1
save(frame, people, helper, file = "workspace.RData")

setClass("otu_table", representation(taxa_are_rows = "logical"), contains = "matrix")
setClass("taxonomyTable", contains = "matrix")
setClass("sample_data", contains = "data.frame")
setClass("phyloseq", representation(otu_table = "ANY", tax_table = "ANY", sam_data = "ANY"))
saveRDS(new("phyloseq",
            otu_table = new("otu_table", t(counts), taxa_are_rows = FALSE),
            tax_table = new("taxonomyTable", taxa[3:1, ]),
            sam_data = new("sample_data", people[4:1, ])), "phyloseq.rds")

setClass("DFrame", representation(rownames = "ANY", nrows = "integer", listData = "list"))
setClass("SimpleList", representation(listData = "list"))
setClass("SimpleAssays", representation(data = "ANY"))
setClass("SummarizedExperiment",
         representation(colData = "ANY", assays = "ANY", NAMES = "ANY", elementMetadata = "ANY"))
dframe <- function(d, names) new("DFrame", rownames = names, nrows = nrow(d), listData = as.list(d))
assays <- new("SimpleList", listData = list(doubled = 2 * counts, counts = sparse))
saveRDS(new("SummarizedExperiment",
            colData = dframe(people, rownames(people)), NAMES = rownames(counts),
            elementMetadata = dframe(as.data.frame(taxa), NULL),
            assays = new("SimpleAssays", data = assays)), "experiment.rds")
