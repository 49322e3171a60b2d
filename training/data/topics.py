"""Topics for data that has no classes, clustered from its captions."""

import warnings

from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer
from sklearn.preprocessing import normalize

DIMENSIONS = 128


def cluster_topics(texts: list[str], count: int, seed: int) -> list[int]:
    """Each text's topic, below `count`: k-means over a latent semantic analysis of the words.

    A text is usually all the captions of one video. Few distinct texts give fewer topics.
    """
    split = TfidfVectorizer(token_pattern=r"\w+").build_analyzer()
    words = [[word for word in split(text) if word not in ENGLISH_STOP_WORDS] or [""] for text in texts]
    vectors = TfidfVectorizer(analyzer=list, sublinear_tf=True).fit_transform(words)
    if min(vectors.shape) > DIMENSIONS:
        vectors = normalize(TruncatedSVD(DIMENSIONS, random_state=seed).fit_transform(vectors))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return KMeans(min(count, len(texts)), n_init=1, random_state=seed).fit_predict(vectors).tolist()
