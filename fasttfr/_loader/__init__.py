"""Pictures out of records, whoever wrote them."""
