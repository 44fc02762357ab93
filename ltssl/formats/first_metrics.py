"""The metrics of version 1 files, which did not declare their own. A new metric is never added here."""

from ltssl.formats.metrics import Metric

FIRST_METRICS = {
    "linear": Metric("linear probe", headline=True),
    "linear_balanced": Metric("class-balanced linear probe", headline=True),
    "knn": Metric("kNN"),
    "linear_standardized": Metric("standardised linear probe"),
    "finetune": Metric("fine-tuning"),
    "transfer": Metric("transfer"),
    "linear_sgd": Metric("SGD linear probe"),
    "knn1": Metric("kNN@1"),
    "knn10": Metric("kNN@10"),
    "svm_few_shot": Metric("few-shot SVM"),
    "svm": Metric("long-tailed SVM"),
    "nmi": Metric("NMI of k-means clusters", better="higher"),
    "geometric_nmi": Metric("NMI of geometric labels", better="higher"),
}
