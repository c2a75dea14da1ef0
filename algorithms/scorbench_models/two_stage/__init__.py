"""The two-stage ranker: linear candidate retrieval, then neural reranking."""
