from django.contrib import admin
from django.urls import path
from library.models import Book

admin.site.register(Book, list_filter=["author"], search_fields=["title"], date_hierarchy="added")

urlpatterns = [path("admin/", admin.site.urls)]
